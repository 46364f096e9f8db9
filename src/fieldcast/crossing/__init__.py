"""Prediction of crosses, and the choice of a mating plan."""
