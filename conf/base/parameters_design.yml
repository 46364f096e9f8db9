# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

design:
  # Plots in each environment: one number, or one for each. Unset: a third of the candidates.
  plots: null
  # The sites, known or new. Unset: those in `design.plots`, or each site with phenotypes, once.
  environments: null
  # Lines or families to choose from, as a list or a file. Unset: `predict.candidates`.
  candidates: null
  # Lines that are planted at every site.
  checks: null
  # Plots of each check at each site.
  check_plots: 2
  # Plots of a candidate at each of its sites.
  replicates: 1
  # Partial replication: the fraction of a site's candidates with a further plot.
  replicated_fraction: 0
  # About this many plots form a block.
  block_size: 20
  # The fewest sites for a candidate.
  min_per_line: 0
  # The most sites that its seed allows.
  max_per_line: null
  # The plan in `plan.csv` and the field book. One of `optimised`, `incomplete_block`, `random`.
  method: optimised
  # Maximise the merit of the lines selected afterwards, or the reliability of all candidates' means. Without phenotypes
  # or a direction, `mean` applies. One of `selection`, `mean`.
  objective: selection
  # Unset: the year after the latest, or else the current one.
  year: null
  # Plots in a row of the field. Unset: about square.
  field_width: null
