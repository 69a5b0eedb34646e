"""The database and its tables; versions, aliases, counts and sessions in it; and the serving cache."""
