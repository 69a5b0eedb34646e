"""Oddsmith beside its fastest peers, in one run. Every answer that is timed is checked."""
