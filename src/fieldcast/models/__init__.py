"""Prediction models: one fit path for the pipelines and the estimators."""
