# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

# Marker files. Several are merged.
genotypes: null

# Kinship files. They replace the markers' kinship.
kinship: null

# Phenotype files, each a path, a glob or `{path, year, region}`.
phenotypes: null

# A table of `line`, `female` and `male`.
pedigree: null

# Whether lines were made homozygous after the cross. Unset: as the markers show, or else false.
pedigree_inbred: null

# `line`, `female` and `male` of F1 hybrids, tested or not.
hybrids: null

# Add every combination of the hybrids' females and males.
all_hybrids: false

# Each environment's location, year, coordinates, planting date and covariates.
environments: null

# Daily weather: `environment`, `date` and the variables.
weather: null

# Weather is summarised over this many days from planting.
weather_days: 120

# A table with two names of a line on each row.
synonyms: null

# A linkage map: `marker`, `chromosome`, `position_cm`.
map: null

# A saved model for `predict` or `cross` to use.
from_model: null

# Each pipeline writes a directory in it.
output: data/08_reporting

# Unset: every trait found.
traits: null

# Traits that inform the others, and are not ranked.
secondary_traits: null

# Unset: the pipeline's defaults.
models: null

# Traits whose best lines have the lowest values.
lower_is_better: null

# Traits whose best lines have the highest values.
higher_is_better: null

# Fixes every random choice.
seed: 2024

# Worker processes. Unset: all cores.
jobs: null

exclude:
  # Environments whose values are left out.
  environments: null
  # Trials whose values are left out: `TRIAL` everywhere, or `ENVIRONMENT:TRIAL`.
  trials: null
  # Plots whose values are left out: `PLOT` or `FILE:ROW`, if necessary after `ENVIRONMENT:` or `ENVIRONMENT:TRIAL:`.
  plots: null

screening:
  # Traits whose values all count, however extreme.
  keep_extremes: null
  # Traits whose environments really differ as much as a change of units would.
  accept_scales: null

dask:
  # The address of a Dask scheduler to run folds on.
  scheduler: null
