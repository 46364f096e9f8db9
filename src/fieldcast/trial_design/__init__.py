"""Allocation of lines to environments, and field books."""
