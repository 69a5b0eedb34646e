"""Train, predict, evaluate and compare, and the workers that run them."""
