"""Descriptions of environments, from their table, daily weather, the phenotypes and their names."""
