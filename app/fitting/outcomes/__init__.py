"""Models of several outcomes: `ordinal` and `multinomial`."""
