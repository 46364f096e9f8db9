"""Management of a run's files: ownership, staleness, staging, backups and publication."""
