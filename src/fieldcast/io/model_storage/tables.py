"""The stored form of a table. Its keys belong to `schema.FORMAT_VERSION`."""

from typing import Any

import pandas as pd


def encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """Convert `table` to JSON values."""
    columns = table.astype(object).where(table.notna(), None).to_dict("list")
    types = {name: str(dtype) for name, dtype in table.dtypes.items()}
    return {"index": table.index.tolist(), "columns": columns, "types": types}


def decode_table(encoded: dict[str, Any]) -> pd.DataFrame:
    """Restore a table from the result of `encode_table`."""
    return pd.DataFrame(encoded["columns"], index=encoded["index"]).astype(encoded["types"])
