"""Serialisation of intermediate results to one uncompressed ZIP file, without pickle.

`structure.json` describes the object graph, and each array is a member of its own. A bundle is read only by the code
that wrote it, so the format has no version.
"""

import dataclasses
import json
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

_STRUCTURE = "structure.json"
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_JSON_TYPES = (str, int, float, bool, type(None))


class UnsupportedTypeError(TypeError):
    """A value has a type that a bundle cannot store."""


def save_bundle(value: Any, path: Path) -> None:
    """Write `value` to `path`. An object that is referenced several times is stored once.

    Args:
        value: Any nesting of fieldcast's dataclasses (their init fields) and options models, pandas and NumPy
            containers, built-in collections, paths and scalars.
        path: The file to create or overwrite.
    """
    with ZipFile(path, "w") as archive:
        encoder = _Encoder(archive)
        root = encoder.encode(value)
        archive.writestr(_STRUCTURE, json.dumps({"objects": encoder.objects, "root": root}))


def load_bundle(path: Path) -> Any:
    """Read the value that `save_bundle` wrote to `path`."""
    with ZipFile(path) as archive:
        structure = json.loads(archive.read(_STRUCTURE))
        objects: list[Any] = []

        def resolve(item: Any) -> Any:
            return objects[item[0]] if isinstance(item, list) else item

        for kind, *arguments in structure["objects"]:
            objects.append(_decode(archive, kind, [resolve(argument) for argument in arguments]))
        return resolve(structure["root"])


class _Encoder:
    """Lists the objects in dependency order. Each is a kind and its arguments: JSON scalars or `[object index]`."""

    def __init__(self, archive: ZipFile) -> None:
        self.objects: list[list[Any]] = []
        self._archive = archive
        # Holding each object prevents the reuse of its id.
        self._encoded: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        if type(value) in _JSON_TYPES:
            return value
        if id(value) not in self._encoded:
            kind, *arguments = self._decompose(value)
            self.objects.append([kind, *map(self.encode, arguments)])
            self._encoded[id(value)] = len(self.objects) - 1, value
        return [self._encoded[id(value)][0]]

    def _decompose(self, value: Any) -> tuple[Any, ...]:
        match value:
            case np.generic():
                return "numpy_scalar", np.asarray(value)
            case np.ndarray() if value.dtype == object:
                return "object_array", value.shape, value.ravel().tolist()
            case np.ndarray():
                with self._create_member() as stream:
                    np.save(stream, value, allow_pickle=False)
                return "array", self._archive.filelist[-1].filename
            case pd.DataFrame():
                return "frame", value.index, value.columns, *(_get_values(column) for _, column in value.items())
            case pd.Series():
                return "series", _get_values(value), value.index, value.name
            case pd.RangeIndex():
                return "range_index", value.start, value.stop, value.step, value.name
            case pd.MultiIndex():
                return "multi_index", list(value.levels), list(value.codes), list(value.names)
            case pd.Index():
                return "index", _get_values(value), value.name
            case pd.Categorical():
                return "categorical", value.codes, value.categories, value.ordered
            case pd.api.extensions.ExtensionArray():
                table = pa.Table.from_pandas(pd.DataFrame({"values": value}), preserve_index=False)
                with self._create_member() as stream, pa.ipc.new_stream(stream, table.schema) as writer:
                    writer.write_table(table)
                return "extension_array", self._archive.filelist[-1].filename
            case BaseModel():
                return "instance", _get_class_name(value), dict(value)
            case _ if dataclasses.is_dataclass(value):
                fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
                return "instance", _get_class_name(value), fields
            case tuple() if hasattr(value, "_asdict"):
                return "instance", _get_class_name(value), value._asdict()
            case Mapping():
                return "dict", list(value), list(value.values())
            case Path():
                return "path", str(value)
            case _ if type(value) in _COLLECTIONS.values():
                return type(value).__name__, *value
        raise UnsupportedTypeError(f"A bundle cannot store a value of type {type(value).__qualname__}.")

    def _create_member(self) -> IO[bytes]:
        return self._archive.open(str(len(self._archive.filelist)), "w", force_zip64=True)


def _decode(archive: ZipFile, kind: str, arguments: list[Any]) -> Any:
    entry: list[Any] = [kind, *arguments]
    match entry:
        case "numpy_scalar", array:
            return array[()]
        case "object_array", shape, items:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "array", member:
            with archive.open(member) as stream:
                return np.lib.format.read_array(stream, allow_pickle=False)
        case "frame", index, labels, *columns:
            series = {number: pd.Series(values, dtype=values.dtype) for number, values in enumerate(columns)}
            return pd.DataFrame(series, pd.RangeIndex(len(index))).set_axis(index).set_axis(labels, axis=1)
        case "series", values, index, name:
            return pd.Series(values, index, values.dtype, name)
        case "range_index", start, stop, step, name:
            return pd.RangeIndex(start, stop, step, name=name)
        case "multi_index", levels, codes, names:
            return pd.MultiIndex(levels, codes, names=names)
        case "index", values, name:
            return pd.Index(values, values.dtype, name=name, tupleize_cols=False)
        case "categorical", codes, categories, ordered:
            return pd.Categorical.from_codes(codes, categories, ordered)
        case "extension_array", member:
            return pa.ipc.open_stream(archive.read(member)).read_pandas()["values"].array
        case "instance", class_name, fields:
            return _import_class(class_name)(**fields)
        case "dict", keys, values:
            return dict(zip(keys, values, strict=True))
        case "path", text:
            return Path(text)
    return _COLLECTIONS[kind](arguments)


def _get_values(container: pd.Series | pd.Index) -> Any:
    return container.to_numpy() if isinstance(container.dtype, np.dtype) else container.array


def _get_class_name(value: Any) -> str:
    name = f"{type(value).__module__}:{type(value).__qualname__}"
    _import_class(name)
    return name


def _import_class(name: str) -> type:
    """Import a record type of fieldcast. Any other name is rejected, so that a bundle cannot call arbitrary code."""
    found: Any = pkgutil.resolve_name(name) if name.startswith("fieldcast.") else None
    is_own_class = isinstance(found, type) and found.__module__.startswith("fieldcast.")
    if not (is_own_class and (dataclasses.is_dataclass(found) or issubclass(found, BaseModel | tuple))):
        raise UnsupportedTypeError(
            f"A bundle cannot store {name}: it is not a dataclass or options model of fieldcast."
        )
    return found
