"""Oddsmith: logistic risk scores over HTTP."""
