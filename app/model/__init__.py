"""The artifact: inputs, terms, scoring, explanation and export."""
