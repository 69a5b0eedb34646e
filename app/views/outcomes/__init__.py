"""The views of a model of several outcomes, and of its evaluation."""
