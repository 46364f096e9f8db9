"""Splitters, cross-validation and metrics."""
