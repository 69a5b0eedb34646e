"""The routes. Each names the key that it needs and the errors that it can give, and delegates."""
