"""`method=scorecard`: bins chosen for their information value, each with whole points."""
