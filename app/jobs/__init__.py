"""Changes that a caller can come back to: jobs, and requests with an idempotency key."""
