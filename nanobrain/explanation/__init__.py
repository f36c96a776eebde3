"""The chain rule in words and symbols, and the first nan."""
