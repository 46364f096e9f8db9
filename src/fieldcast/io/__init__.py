"""File formats, atomic writes and model storage."""
