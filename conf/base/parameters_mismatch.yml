# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

mismatch:
  # Lines that a family needs in an environment to be scored there.
  min_family_size: 5
  # Let `Auto` see one environment at a time, as the paper's models do.
  one_environment: false
