"""Judging live or posted rows against what a version was trained on. It knows no storage and no HTTP."""
