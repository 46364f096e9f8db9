"""PLINK's transposed text file set: a .tped file with two alleles for each line of the .tfam file."""

from pathlib import Path

from fieldcast.data.genotypes import Genotypes
from fieldcast.io.genotypes.allele_calls import count_alleles
from fieldcast.io.genotypes.assembly import Axis
from fieldcast.io.genotypes.plink_files import assemble_plink, find_companion, get_suffix, read_samples
from fieldcast.io.genotypes.plink_ped import parse_allele_rows
from fieldcast.io.genotypes.source import GenotypeSource

_SUFFIXES = (".tped", ".tfam")
_LABELS = {"chromosome": 0, "name": 1, "position": 3}


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has the suffix of a .tped or .tfam file."""
    return get_suffix(source.path) in _SUFFIXES


def list_files(path: Path) -> list[Path]:
    """Return the .tped and .tfam files of the set that contains `path`."""
    return [find_companion(path, suffix) for suffix in _SUFFIXES]


def read_source(source: GenotypeSource) -> Genotypes:
    """Read the file set of `source`. The dosages count the allele that is later in the alphabet."""
    tped_path, tfam_path = list_files(source.path)
    samples = read_samples(tfam_path, source.reading)
    names = samples.individual_ids.names
    parser, encoder = parse_allele_rows(tped_path, source.reading, ["CHR", "SNP", "CM", "POS"], _LABELS, names)
    return assemble_plink(
        tped_path,
        samples,
        Axis.from_rows(parser),
        count_alleles(parser.values, encoder, None, source.reading.ploidy).to_decoded_calls("alleles"),
        source.reading,
        chromosome=parser.labels["chromosome"],
        position=parser.labels["position"],
    )
