"""Keeping count of live traffic, and keeping watch on it."""
