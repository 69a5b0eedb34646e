"""The prediction log: how it is stored, written, read, matched with outcomes and erased."""
