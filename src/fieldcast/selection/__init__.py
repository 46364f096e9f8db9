"""Ranking and selection of candidates."""
