"""Parsing and validation of the parameters of a run."""
