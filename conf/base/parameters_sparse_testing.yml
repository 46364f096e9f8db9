# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

sparse_testing:
  # Regions, environments, or `all`. Unset: each region in turn, or each environment.
  target: null
  # The target's year. Unset: its latest, or for `forward` each in turn.
  year: null
  # Hide the same lines in each target environment, random cells, whole lines, an environment, or each year, which is
  # then predicted from the years before it. One of `target`, `cv2`, `cv1`, `cv0`, `forward`.
  scheme: target
  # The fractions that are hidden.
  test_fractions: [0.15, 0.3, 0.5, 0.7]
  # Random draws for each fraction.
  partitions: 10
  # Also score each source of enrichment alone.
  compare_sources: false
  # For `forward`: give the predicted year its own weather and other covariates.
  use_observed_weather: false
