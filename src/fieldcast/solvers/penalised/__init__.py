"""Penalised regression along a λ path, by the conventions of glmnet."""
