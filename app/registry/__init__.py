"""Versions, aliases, jobs and the serving cache. The only SQL."""
