"""Scores and outcomes in; metrics, groups, curves and thresholds out. Knows no model."""
