"""The files of a saved model, their checksums, and atomic saving."""

import json
import tempfile
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from fieldcast import __version__
from fieldcast.errors import InputError
from fieldcast.io.atomic import replace_directory
from fieldcast.io.files import compute_checksum
from fieldcast.io.model_storage.migrations import migrate_state
from fieldcast.io.model_storage.schema import FORMAT_VERSION, decode_artifact, encode_artifact
from fieldcast.models.artifact import ModelArtifact
from fieldcast.models.base import ModelState

MODEL_FILES = MANIFEST, CONTENTS, ARRAYS = "model.json", "contents.json", "arrays.npz"


def save_model(model: ModelArtifact, directory: Path | str) -> None:
    """Write `model` to `directory` atomically. An existing directory is replaced only if it holds just a model."""
    directory = Path(directory)
    if directory.is_file() or any(path.name not in MODEL_FILES for path in directory.glob("*")):
        raise InputError(f"{directory} is a file, or holds other files than a saved model's. Choose another directory.")
    state = encode_artifact(model)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".saving-") as temporary:
        staged = Path(temporary, "model")
        staged.mkdir()
        np.savez(staged / ARRAYS, allow_pickle=False, **state.arrays)
        (staged / CONTENTS).write_text(json.dumps(state.metadata, allow_nan=False), encoding="utf-8")
        manifest = {
            "format_version": FORMAT_VERSION,
            "fieldcast_version": __version__,
            "model": model.name,
            "traits": list(model.fits),
            "sha256": {name: compute_checksum(staged / name) for name in (CONTENTS, ARRAYS)},
        }
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        replace_directory(staged, directory)


def load_model(directory: Path | str) -> ModelArtifact:
    """Read the saved model in `directory`, in this or any earlier format version."""
    directory = Path(directory)
    if not (directory / MANIFEST).is_file():
        raise InputError(f"{directory} is not a saved model: it has no {MANIFEST}. Give the directory predict/model.")
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{directory} has format version {manifest['format_version']}, which is newer than the "
                f"{FORMAT_VERSION} that fieldcast {__version__} reads. Upgrade fieldcast."
            )
        for name in (CONTENTS, ARRAYS):
            if compute_checksum(directory / name) != manifest["sha256"][name]:
                raise ValueError(f"{name} does not match its checksum")
        with np.load(directory / ARRAYS, allow_pickle=False) as arrays:
            state = ModelState(json.loads((directory / CONTENTS).read_bytes()), dict(arrays))
        return decode_artifact(manifest["model"], migrate_state(state, manifest["format_version"]))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, BadZipFile) as error:
        raise InputError(
            f"{directory}: the saved model is damaged ({error}). Copy it again, or train again."
        ) from error
