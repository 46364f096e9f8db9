"""The algebra of the mixed models."""
