import gzip

import numpy as np
import pytest
from genotype_writers import WRITERS, simulate_calls
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.data.genotypes import MISSING, is_missing
from fieldcast.errors import InputError
from fieldcast.io import grid
from fieldcast.io.genotypes import FORMATS, list_genotype_files, read_genotypes

INSERTIONS = [b"\t", b",", b";", b" ", b"\n", b'"', b"\0", b"\xff", b"-9", b"7", b"0.5", b"*", b"/", b"N", b"1e99"]
# These readers need no signature, so they can read other formats' tables.
GENERIC_FORMATS = ("table", "flapjack")

each_layout = pytest.mark.parametrize("file_name", WRITERS)


def write_calls(file_name, directory, **options):
    calls = simulate_calls(**options)
    return calls, WRITERS[file_name][1](calls, directory / file_name)


def test_every_format_has_a_writer():
    assert {format for format, _ in WRITERS.values()} == set(FORMATS)


@each_layout
@settings(max_examples=6, derandomize=True)
@given(seed=st.integers(0, 10**6), line_count=st.integers(2, 30), marker_count=st.integers(1, 40))
def test_every_layout_gives_the_same_dosages(file_name, tmp_path_factory, seed, line_count, marker_count):
    directory = tmp_path_factory.mktemp("calls")
    calls, path = write_calls(file_name, directory, seed=seed, line_count=line_count, marker_count=marker_count)

    genotypes = read_genotypes(path)

    assert genotypes.notes["format"] == WRITERS[file_name][0]
    assert list(genotypes.lines) == calls.lines
    assert [name.partition("|")[0] for name in genotypes.markers["marker"]] == calls.markers
    assert genotypes.dosages.dtype == np.int8
    np.testing.assert_array_equal(genotypes.dosages, calls.dosages)
    assert list(genotypes.markers["alt"]) in (calls.alts, [""] * marker_count, ["B"] * marker_count)


@each_layout
def test_the_file_list_covers_every_file_of_a_set(file_name, tmp_path):
    _, path = write_calls(file_name, tmp_path)
    for companion in [*tmp_path.glob("*.map"), *tmp_path.glob("*.bim")]:
        companion.with_name(companion.name + ".gz").write_bytes(gzip.compress(companion.read_bytes()))
        companion.unlink()
    assert sorted(list_genotype_files(path)) == sorted(tmp_path.iterdir())


@each_layout
def test_the_block_size_does_not_change_the_dosages(file_name, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "_CHARACTERS_PER_BLOCK", 20)
    calls, path = write_calls(file_name, tmp_path)
    np.testing.assert_array_equal(read_genotypes(path).dosages, calls.dosages)


def mutate_bytes(content, random):
    offset, length = random.integers(len(content)), random.integers(1, 30)
    insertion = INSERTIONS[random.integers(len(INSERTIONS))]
    rows = content.splitlines(keepends=True)
    row = random.integers(len(rows))
    mutants = [
        content[:offset],
        content[offset:],
        content[:offset] + insertion + content[offset:],
        content[:offset] + insertion + content[offset + 1 :],
        content[:offset] + content[offset + length :],
        b"".join(rows[:row] + rows[row + 1 :]),
        b"".join(rows[: row + 1] + rows[row:]),
    ]
    return mutants[random.integers(len(mutants))]


@each_layout
@pytest.mark.filterwarnings("error")
def test_a_mutated_file_gives_valid_genotypes_or_an_input_error(file_name, tmp_path):
    _, path = write_calls(file_name, tmp_path)
    originals = [(file, file.read_bytes()) for file in sorted(tmp_path.iterdir())]
    random = np.random.default_rng(1)
    messages = []
    for _ in range(25):
        file, content = originals[random.integers(len(originals))]
        file.write_bytes(mutate_bytes(content, random))
        try:
            genotypes = read_genotypes(path)
        except InputError as error:
            messages.append(str(error))
        else:
            dosages = genotypes.dosages
            assert dosages.shape == (len(genotypes.lines), len(genotypes.markers))
            assert genotypes.lines.is_unique and genotypes.markers["marker"].is_unique
            is_valid = is_missing(dosages) | ((dosages > MISSING) & (dosages <= genotypes.ploidy))
            assert genotypes.scaled or is_valid.all()
        file.write_bytes(content)
    assert messages
    assert all(path.stem in message for message in messages)


@each_layout
def test_naming_the_wrong_format_gives_a_clear_error(file_name, tmp_path):
    _, path = write_calls(file_name, tmp_path)
    for format in {*FORMATS, "unknown"} - {WRITERS[file_name][0], *GENERIC_FORMATS}:
        with pytest.raises(InputError, match=path.stem):
            read_genotypes(path, format=format)
