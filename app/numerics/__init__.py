"""The Newton solver and intervals: arrays in, arrays out."""
