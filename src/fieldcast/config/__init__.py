"""The options models."""
