"""Deserialization of R files: .RData workspaces and single .rds objects."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.errors import InputError
from fieldcast.io.files import open_bytes, read_first_bytes
from fieldcast.io.limits import check_limit

_WORKSPACE_MAGIC = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n")
_OBJECT_MAGIC = b"X\n\0\0\0"
# From "Serialization Formats" in R Internals: RAWSXP, and the flag that attributes follow the value.
_RAW_TYPE, _HAS_ATTRIBUTES = 24, 1 << 9


def is_rdata(path: Path) -> bool:
    """Return whether `path` is an R workspace or an .rds file."""
    return read_first_bytes(path).startswith((*_WORKSPACE_MAGIC, _OBJECT_MAGIC))


def read_objects(path: Path) -> dict[str, object]:
    """Return the objects of the R file `path` by name. The object of an .rds file is named after the file.

    Data frames and character matrices become `pandas.DataFrame`, and other matrices with dimnames
    `xarray.DataArray`. Objects that have no Python equivalent are omitted.
    """
    if not is_rdata(path):
        raise InputError(f"{path}: this is not an R data file. Write it with save() or saveRDS() in R.")
    content = bytearray()
    with open_bytes(path) as stream:
        while block := stream.read(2**24):
            content += block
            check_limit(path, "bytes unpacked in a workbook or R file", len(content))
    objects = {}
    # The library warns of each class that it reads as its parent class, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        try:
            nodes = _parse_nodes(content, path.stem)
        except Exception as error:  # Corrupt data raises almost any exception type.
            raise InputError(
                f"{path}: the R data is corrupt, or contains an object that cannot be parsed outside R "
                f"({type(error).__name__}). In R, save() only the tables and matrices to a new file."
            ) from None
        for name, node in nodes.items():
            with suppress(Exception):
                objects[name] = _convert_node(node)
    return objects


def _parse_nodes(content: bytearray, default_name: str) -> dict[str, Any]:
    from rdata.conversion import convert
    from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data
    from rdata.parser._parser import parse_r_object_info
    from rdata.parser._xdr import ParserXDR

    class RawSkippingParser(ParserXDR):
        """Parses a raw vector, which the library rejects, as NULL."""

        def parse_R_object(self, *arguments: Any, **keywords: Any) -> RObject:
            start = self.file.tell()
            try:
                return super().parse_R_object(*arguments, **keywords)
            except NotImplementedError:
                self.file.seek(start)
                flags = self.parse_int()
                if flags & 0xFF != _RAW_TYPE:
                    raise
                self.parse_string(self.parse_int())
                if flags & _HAS_ATTRIBUTES:
                    self.parse_R_object(*arguments, **keywords)
                return RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)

    is_workspace = content.startswith(_WORKSPACE_MAGIC)
    if content.startswith(b"RDA"):  # The ASCII serialization.
        node = parse_data(bytes(content), extension=".rda").object
    else:
        payload = memoryview(content)[content.index(b"X\n") + 2 :]
        parser = RawSkippingParser(payload, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
        node = parser.parse_all().object
        parser.check_complete()
    nodes = {} if is_workspace else {default_name: node}
    while is_workspace and node.tag:  # A workspace is a linked list of tagged objects.
        name = str(convert(node.tag, default_encoding="utf-8"))
        nodes[name], node = node.value
    return nodes


def _convert_node(node: Any) -> object:
    from rdata.conversion import DEFAULT_CLASS_MAP, SimpleConverter, convert_attrs

    constructors = {**DEFAULT_CLASS_MAP, "factor": _convert_factor, "ordered": _convert_factor}
    converter = SimpleConverter(constructors, default_encoding="utf-8")
    value = converter.convert(node)
    if node.info.type.name == "STR" and "dim" in (attributes := convert_attrs(node, converter.convert)):
        # The library drops the dimensions of a character matrix.
        dimnames = attributes.get("dimnames", [None, None])
        index, columns = dimnames.values() if isinstance(dimnames, dict) else dimnames
        return pd.DataFrame(value.reshape(attributes["dim"], order="F"), index, columns)
    return value


def _convert_factor(codes: Any, attributes: Any) -> pd.Categorical:
    """Unlike the library's constructor, this accepts a named factor, whose NA codes arrive as NaN."""
    one_based = np.nan_to_num(np.ma.filled(codes, 0)).astype(int)
    return pd.Categorical.from_codes(one_based - 1, attributes["levels"])
