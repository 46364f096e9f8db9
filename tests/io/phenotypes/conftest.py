import pytest

from fieldcast.errors import InputError
from fieldcast.io.phenotypes import read_phenotypes


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, name="trial.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture
def read_texts(write_file):
    """Return a function that reads each text as one file."""

    def read_texts(*texts, **settings):
        return read_phenotypes([write_file(text, f"file{n}.csv") for n, text in enumerate(texts, 1)], **settings)

    return read_texts


@pytest.fixture
def get_error(read_texts):
    def get_error(*texts, **settings):
        with pytest.raises(InputError) as caught:
            read_texts(*texts, **settings)
        return str(caught.value)

    return get_error


@pytest.fixture(scope="session")
def get_rows():
    """Return a function that lists the named keys and the values of each row, with None for NaN."""

    def get_rows(phenotypes, *keys):
        table = phenotypes.keys[list(keys)].join(phenotypes.values).astype(object)
        return table.where(table.notna(), None).to_numpy().tolist()

    return get_rows
