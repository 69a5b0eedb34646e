"""The routes. Each declares itself and delegates."""
