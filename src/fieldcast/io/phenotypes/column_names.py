"""The usual column names of breeders' tables and databases, in the form that `normalize_name` returns."""

import re

from fieldcast.io.cells import normalize_name


def expand_names(stems: str, suffixes: str = "") -> frozenset[str]:
    """Return each of the space-separated `stems`, alone and with each of the space-separated `suffixes`."""
    return frozenset(stem + suffix for stem in stems.split() for suffix in ["", *suffixes.split()])


_LINE = "line genotype germplasm accession hybrid variety cultivar clone inbred strain taxa taxon"
_NUMBER = "number num no nr id code"
_SITE_NAMES = expand_names("location loc site fieldlocation station", "name")
_SITE_IDS = expand_names("location loc site", f"{_NUMBER} dbid")

# For each role, groups of names in descending priority. Two columns in one group are a tie.
# Roles are assigned in this order.
ROLE_NAMES: dict[str, list[frozenset[str]]] = {
    "line": [
        expand_names(_LINE, "name s") | expand_names("gid geno gen designation entryname"),
        expand_names(_LINE, "id code"),
        expand_names("name"),
        expand_names("id iid sample samplename sampleid individual"),
        expand_names("pedigree"),
        expand_names("entry"),
        expand_names(f"{_LINE} entry", f"{_NUMBER} dbid"),
    ],
    "environment": [
        expand_names("environment environ env siteyear locyear locationyear yearloc", "name s"),
        expand_names("environment env", _NUMBER),
        expand_names("study", "name"),
        _SITE_NAMES,
        # Breedbase's term for a study. A bare `trial` is part of the design.
        expand_names("trialname"),
        expand_names("study", f"{_NUMBER} dbid"),
        _SITE_IDS,
    ],
    "family": [
        expand_names("family fam", "name"),
        expand_names("family fam", _NUMBER),
        expand_names("cross population pop", "name"),
        expand_names("cross population pop", _NUMBER),
    ],
    "year": [expand_names("year yr studyyear trialyear"), expand_names("harvestyear cropyear"), expand_names("season")],
    "region": [expand_names("region tpe megaenvironment megaenv", "name"), expand_names("zone")],
    "trial": [
        expand_names("trial experiment expt exp study", "name"),
        expand_names("trial experiment expt exp study", f"{_NUMBER} dbid"),
    ],
    "replicate": [expand_names("replicate replication repetition rep repl", f"{_NUMBER} s")],
    "block": [
        expand_names("subblock incompleteblock iblock iblk", _NUMBER),
        expand_names("block blk bloc", _NUMBER),
    ],
    # A range is perpendicular to the rows where a table has both, and is the row otherwise.
    "row": [
        expand_names("row fieldrow", _NUMBER),
        expand_names("range fieldrange fieldmaprange", _NUMBER),
        expand_names("positioncoordinatey"),
    ],
    "column": [
        expand_names("column col fieldcolumn fieldcol", _NUMBER),
        expand_names("pass fieldmapcolumn", _NUMBER),
        expand_names("range", _NUMBER),
        expand_names("positioncoordinatex"),
    ],
    "trait_column": [
        expand_names("trait variable observationvariable", "name"),
        expand_names("trait observationvariable", "id dbid"),
    ],
    "value_column": [expand_names("value traitvalue observationvalue"), expand_names("phenotype observation result")],
    "location": [_SITE_NAMES, _SITE_IDS],
    "plot": [
        expand_names("plotid"),
        expand_names("plot", f"{_NUMBER} name dbid"),
        expand_names("observationunit obsunit", f"{_NUMBER} name dbid"),
    ],
}

YEAR_PATTERN = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
PLOT_NAMES = frozenset().union(*ROLE_NAMES["plot"])
SUBSAMPLE_NAMES = expand_names("plant subplot subsample sample tree", f"{_NUMBER} name")
DATE_NAMES = expand_names("date datetime timestamp observationtimestamp") | {
    name
    for event in ["obs", "observation", "measurement", "scoring", "rating", "sampling", "assessment", "collection"]
    for name in (f"{event}date", f"dateof{event}")
}
# Columns that describe how a value was recorded. They may vary among the rows of one plot.
RECORD_NAMES = (
    PLOT_NAMES
    | SUBSAMPLE_NAMES
    | DATE_NAMES
    | expand_names("note comment remark unit", "s")
    | expand_names("number time person collector operator uploadedby devicename observationlevel")
)

_METADATA_NAMES = (
    RECORD_NAMES.union(*(names for role, groups in ROLE_NAMES.items() if role != "value_column" for names in groups))
    | expand_names("index idx x no nr num nº order obs record fid barcode set tier bed plots reps blocks")
    | {"serial"}
    | {stem + suffix for stem in ["serial", "sl", "sr", "ser", "s"] for suffix in ["number", "num", "no"]}
    | expand_names("treatment trt check ischeck isacontrol entrytype generation cycle mainplot wholeplot", _NUMBER)
    | expand_names("parent parent1 parent2 female male mother father tester seedlot")
    | expand_names("latitude longitude lat lon long altitude elevation fieldsize")
)
_METADATA_PATTERN = re.compile(
    r"(unnamed|pc)\d+|plot(area|width|length|size).*|(n|no|num|number)(of)?(plots|reps|obs)|(plot|rep)count"
    r"|(planting|sowing|harvest)date|date(of)?(plant|sow|harvest).*|fieldmap.*|"
)
# "id" must be a separate word: `oleic acid` is a trait.
_IDENTIFIER_PATTERN = re.compile(r"(?:^|[\W_])[iI][dD]s?$|[a-z]I[dD]s?$")


def is_identifier(name: str) -> bool:
    """Return whether the column `name` ends in the word "id"."""
    return _IDENTIFIER_PATTERN.search(name) is not None


def is_metadata(name: str) -> bool:
    """Return whether `name` is usual for a key, a design column, a serial number or a record of the work."""
    normalized = normalize_name(name)
    return normalized in _METADATA_NAMES or _METADATA_PATTERN.fullmatch(normalized) is not None
