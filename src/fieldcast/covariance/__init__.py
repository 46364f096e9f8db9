"""Relationships and kernels between lines."""
