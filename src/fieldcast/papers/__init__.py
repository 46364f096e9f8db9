"""Download of the two papers' data, and reproduction of their published figures."""
