"""The methods that fit one design matrix, whose terms are settled before the outcome is looked at."""
