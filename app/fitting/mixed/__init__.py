"""`method=mixed`: a logistic model with a normal random intercept for each cluster."""
