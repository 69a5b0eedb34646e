"""The one way from a request to its scores: a decoder, then `batch.score`, then an encoder and the observers."""
