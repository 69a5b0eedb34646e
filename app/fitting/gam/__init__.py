"""`method=gam`: a penalised curve for each number, shrunken levels, and the pairs that the data support."""
