import struct

import numpy as np
import pandas as pd
import pytest
import rdata

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.kinship import read_kinship

# SEXPTYPE codes, from R Internals.
INTEGER, STRING, LIST, RAW = 13, 16, 19, 24


def serialize_text(text):
    return struct.pack(">ii", 9, -1) if text is None else struct.pack(">ii", 9 | 64 << 12, len(text)) + text.encode()


def serialize_pairlist(items):
    nodes = (struct.pack(">ii", 2 | 1 << 10, 1) + serialize_text(name) + value for name, value in items.items())
    return b"".join(nodes) + struct.pack(">i", 254)


def serialize_vector(kind, values, attributes=None):
    serialize_element = {INTEGER: struct.Struct(">i").pack, STRING: serialize_text, LIST: bytes, RAW: int.to_bytes}
    flags = kind | bool(attributes) << 9 | ("class" in (attributes or {})) << 8
    content = struct.pack(">ii", flags, len(values)) + b"".join(map(serialize_element[kind], values))
    return content + (serialize_pairlist(attributes) if attributes else b"")


def write_workspace(path, **objects):
    path.write_bytes(b"RDX2\nX\n" + struct.pack(">iii", 2, 0x40000, 0x20300) + serialize_pairlist(objects))
    return path


def create_frame(values, index, columns):
    return pd.DataFrame(np.array(values, float), pd.Index(list(index), dtype=object), pd.Index(columns, dtype=object))


def test_a_character_matrix_is_read_beside_a_raw_vector(tmp_path):
    dimnames = serialize_vector(LIST, [serialize_vector(STRING, ["A", "B"]), serialize_vector(STRING, ["m1", "m2"])])
    attributes = {"dim": serialize_vector(INTEGER, [2, 2]), "dimnames": dimnames}
    calls = serialize_vector(STRING, ["AA", "GG", None, "CT"], attributes)
    genotypes = read_genotypes(write_workspace(tmp_path / "x.RData", key=serialize_vector(RAW, [1, 2]), calls=calls))
    assert (list(genotypes.lines), genotypes.dosages.tolist()) == (["A", "B"], [[0, -1], [2, 1]])


def test_a_named_factor_may_have_missing_values(tmp_path):
    names = serialize_vector(STRING, ["A", "B", "C"])
    levels, factor_class = serialize_vector(STRING, ["AA", "GG"]), serialize_vector(STRING, ["factor"])
    factor = serialize_vector(INTEGER, [2, -(2**31), 1], {"names": names, "levels": levels, "class": factor_class})
    attributes = {"names": serialize_vector(STRING, ["m1"]), "row.names": names}
    frame = serialize_vector(LIST, [factor], attributes | {"class": serialize_vector(STRING, ["data.frame"])})
    assert read_genotypes(write_workspace(tmp_path / "x.RData", calls=frame)).dosages.ravel().tolist() == [2, -1, 0]


def test_discrete_calls_are_preferred_to_standardized_traits(tmp_path):
    markers = create_frame([[0, 1, 1], [1, 0, 1]], "AB", ["m1", "m2", "m3"])
    rdata.write_rda(tmp_path / "x.RData", {"X": markers, "Y": create_frame([[0.7], [-0.7]], "AB", ["yield"])})
    assert read_genotypes(tmp_path / "x.RData").notes["object"] == "X"


def test_a_setting_names_the_object(tmp_path):
    path = tmp_path / "x.RData"
    markers = {"old": create_frame([[0], [2]], "AB", ["m1"]), "new": create_frame([[2], [0]], "AB", ["m1"])}
    kinships = {name: create_frame(np.eye(2) * scale, "AB", ["A", "B"]) for name, scale in (("G", 1), ("A", 2))}
    rdata.write_rda(path, markers | {"kinships": kinships})
    assert read_genotypes(path, reading=ReaderOptions(r_object="new")).dosages.ravel().tolist() == [2, 0]
    assert read_kinship(path, ReaderOptions(r_object="kinships$A")).matrix[0, 0] == 2
    with pytest.raises(InputError, match=r"'old', 'new' could each be.*reading\.r_object"):
        read_genotypes(path)
    with pytest.raises(InputError, match="no readable table is named 'absent'"):
        read_genotypes(path, reading=ReaderOptions(r_object="absent"))
