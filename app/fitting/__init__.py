"""From a table to coefficients, their errors, their validation and their diagnostics."""
