"""Saved models: directories of JSON and plain arrays. Loading one executes no code."""

from fieldcast.io.model_storage.directory import MANIFEST, MODEL_FILES, load_model, save_model

__all__ = ["MANIFEST", "MODEL_FILES", "load_model", "save_model"]
