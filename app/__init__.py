"""Oddsmith: yes/no risk scores over HTTP."""
