"""Routes, problem responses and access. No statistics."""
