import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline_helpers import read_csv
from simulated import train_on_simulation

import fieldcast
from fieldcast import InputError
from fieldcast.io import model_storage
from fieldcast.io.model_storage.migrations import MIGRATIONS
from fieldcast.io.model_storage.schema import FORMAT_VERSION
from fieldcast.models.registry import MODELS

VERSION_1 = Path(__file__).parent / "version_1"
FILES = ["arrays.npz", "contents.json", "model.json"]


@pytest.fixture
def directory(get_saved_model, tmp_path):
    return Path(shutil.copytree(get_saved_model(), tmp_path / "model"))


def edit_manifest(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", MODELS)
def test_loading_and_predicting_equals_predicting_after_the_fit(simulation, tmp_path, name):
    model, candidates = train_on_simulation(simulation, name, new_environments=["Elsewhere"])
    model_storage.save_model(model, tmp_path / "model")
    after_fit = model.predict(candidates).drop(columns="observed")
    after_loading = fieldcast.load_model(tmp_path / "model").predict(simulation.genotypes).drop(columns="observed")
    pd.testing.assert_frame_equal(after_loading, after_fit, rtol=1e-4, atol=1e-4)
    assert len(after_fit) == 60 * 3 * 2
    assert after_fit["sd"].notna().all() == (name in ("Auto", "GBLUP", "GBLUP_Ad"))
    assert (after_fit["deviation_only"] == (after_fit["environment"] == "Elsewhere")).all()


def test_a_weighted_model_weights_for_the_untested_family_alone(simulation):
    weighted, plain = (
        model.predict(lines) for model, lines in (train_on_simulation(simulation, m) for m in ("WRidge", "Ridge"))
    )
    differs = ~np.isclose(weighted["predicted"], plain["predicted"], rtol=1e-9)
    assert set(weighted.loc[differs, "family"]) == {"F04"}


@pytest.mark.parametrize("name", ["Auto", "WLasso"])
def test_a_model_of_format_version_1_predicts_as_it_always_did(name):
    """These directories are never written again. They were trained on simulated data."""
    assert json.loads((VERSION_1 / name / "model.json").read_text())["format_version"] == 1
    expected = read_csv(VERSION_1 / "expected.csv").query("model == @name").reset_index(drop=True)
    actual = fieldcast.predict(VERSION_1 / name, VERSION_1 / "simulated_lines.csv")
    pd.testing.assert_frame_equal(actual[list(expected)], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["Auto", "secondary_traits", "pedigree"])
def test_a_model_of_format_version_2_predicts_its_stored_values(name):
    """These directories are never written again. They were trained on a simulated trait with a large effect."""
    directory = VERSION_1.with_name("version_2")
    assert json.loads((directory / name / "model.json").read_text())["format_version"] == 2
    expected = read_csv(directory / "expected.csv").query("directory == @name").drop(columns="directory")
    actual = fieldcast.predict(directory / name, directory / "simulated_lines.csv")
    pd.testing.assert_frame_equal(actual[list(expected)], expected.reset_index(drop=True), rtol=1e-4, atol=1e-4)


def test_the_directory_holds_only_json_and_plain_arrays(directory):
    assert sorted(path.name for path in directory.iterdir()) == FILES
    assert json.loads((directory / "model.json").read_text())["format_version"] == FORMAT_VERSION
    assert [fit["trait"] for fit in json.loads((directory / "contents.json").read_text())["fits"]] == [
        "yield",
        "height",
    ]
    with np.load(directory / "arrays.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} <= set("bif")


def test_a_pickled_array_is_refused_even_with_a_matching_checksum(directory):
    with np.load(directory / "arrays.npz") as stored:
        arrays = dict(stored)
    np.savez(directory / "arrays.npz", **arrays | {"dosages": arrays["dosages"].astype(object)})
    edit_manifest(
        directory, sha256={name: hashlib.sha256((directory / name).read_bytes()).hexdigest() for name in FILES}
    )
    with pytest.raises(InputError, match=r"damaged.*allow_pickle"):
        fieldcast.load_model(directory)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("damage", ["deleted", "cut short", "one byte changed"])
def test_a_damaged_directory_is_refused(directory, file, damage):
    content = (directory / file).read_bytes()
    (directory / file).unlink()
    if damage == "cut short":
        (directory / file).write_bytes(content[: len(content) // 2])
    elif damage == "one byte changed":
        (directory / file).write_bytes(content[:-20] + bytes([content[-20] ^ 1]) + content[-19:])
    with pytest.raises(InputError, match=r"is damaged|is not a saved model"):
        fieldcast.load_model(directory)


def test_a_newer_format_is_refused(directory):
    edit_manifest(directory, format_version=99)
    with pytest.raises(InputError, match=r"format version 99, which is newer.*Upgrade"):
        fieldcast.load_model(directory)


@pytest.mark.parametrize("step", ["compute_checksum", "replace_directory"])
def test_a_save_that_fails_leaves_what_was_there(get_saved_model, directory, monkeypatch, step):
    other, before = (
        fieldcast.load_model(get_saved_model("Ridge")),
        {path: path.read_bytes() for path in directory.iterdir()},
    )

    def raise_disk_full(*paths):
        raise OSError("no space left")

    monkeypatch.setattr(model_storage.directory, step, raise_disk_full)
    for target in (directory, directory.with_name("second")):
        with pytest.raises(OSError, match="no space left"):
            model_storage.save_model(other, target)
    assert list(directory.parent.iterdir()) == [directory]
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_saving_replaces_a_model_and_nothing_else(get_saved_model, directory):
    other = fieldcast.load_model(get_saved_model("Ridge"))
    model_storage.save_model(other, directory)
    assert fieldcast.load_model(directory).name == "Ridge"
    (directory / "notes.txt").write_text("mine")
    for target in (directory, directory / "notes.txt"):
        with pytest.raises(InputError, match="Choose another directory"):
            model_storage.save_model(other, target)
    assert (directory / "notes.txt").read_text() == "mine"


def test_every_earlier_format_version_has_a_migration():
    assert list(MIGRATIONS) == list(range(1, FORMAT_VERSION))


@pytest.mark.parametrize("name", ["Auto", "WLasso"])
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    model_storage.save_model(fieldcast.load_model(VERSION_1 / name), tmp_path / "model")
    first, second = (
        fieldcast.predict(path, VERSION_1 / "simulated_lines.csv") for path in (VERSION_1 / name, tmp_path / "model")
    )
    pd.testing.assert_frame_equal(first, second)


def test_a_version_1_model_keeps_its_directions(tmp_path):
    directory = Path(shutil.copytree(VERSION_1 / "Auto", tmp_path / "model"))
    path = directory / "contents.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"lower_is_better": ["yield"]}))
    edit_manifest(
        directory, sha256={name: hashlib.sha256((directory / name).read_bytes()).hexdigest() for name in FILES}
    )
    assert fieldcast.load_model(directory).directions == {"yield": "lower"}
