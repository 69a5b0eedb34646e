"""Training, evaluating, deriving and comparing versions, each from its request to its result."""
