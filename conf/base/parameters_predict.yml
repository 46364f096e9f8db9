# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

predict:
  # Environments or regions to rank for. Unset: all with data.
  target: null
  # Environments without data to predict as well. `environments` may describe them.
  new_environments: null
  # Lines or families to rank, as a list or a file. Unset: all.
  candidates: null
  # Lines that train and set the 100% mark, but are not ranked.
  checks: null
  # Each trait's weight in a selection index, per genetic SD in its better direction.
  weights: null
  # Weights per unit of a trait in its better direction, such as prices.
  weights_per_unit: null
  # Lines to select. Unset: a tenth.
  select: null
  # The most to select from one family.
  max_per_family: null
  # A `min` or `max` on a trait, as in `predict.thresholds.height.max=95`.
  thresholds: null
