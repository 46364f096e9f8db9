import numpy as np
import pytest
from genotype_writers import WRITERS, simulate_calls

from fieldcast.datasets.inputs import GenotypesDataset


@pytest.mark.parametrize("dataset_class", GenotypesDataset.__subclasses__(), ids=lambda each: each.__name__)
def test_a_format_dataset_loads_its_format_and_checksums_every_file(dataset_class, tmp_path):
    file_name = next(name for name, (format, _) in WRITERS.items() if format == dataset_class.format)
    calls = simulate_calls()
    path = WRITERS[file_name][1](calls, tmp_path / file_name)
    for dataset in (dataset_class(filepath=str(path)), GenotypesDataset([str(path)], format=dataset_class.format)):
        np.testing.assert_array_equal(dataset.load().dosages, calls.dosages)
        assert set(dataset.compute_checksums()) == set(map(str, tmp_path.iterdir()))
