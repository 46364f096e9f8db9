"""Kedro datasets."""

from fieldcast.imports import block_import

# This package tries to import all of its datasets, and SQLAlchemy alone takes 5% of a short run. It still imports the
# SQL datasets on first use.
with block_import("sqlalchemy"):
    import kedro_datasets.pandas  # noqa: F401
