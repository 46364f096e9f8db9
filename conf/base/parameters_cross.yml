# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

cross:
  # Lines or families to cross, as a list or a file. Unset: the best 1,000 genotyped lines.
  parents: null
  # A file of the candidate crosses: `female`, `male`.
  pairs: null
  # Doubled haploids, recombinant inbred lines, or the F1 of heterozygous parents. Unset: `dh` for diploid inbred
  # parents, and otherwise `f1`. One of `dh`, `ril`, `f1`.
  progeny: null
  # Crosses in the mating plan. Unset: up to 10.
  count: null
  # The most crosses of one parent in the plan.
  max_per_parent: null
  # The highest mean coancestry of the plan's parents.
  max_coancestry: null
  # The fraction of each cross's progeny whose mean is its usefulness.
  selected_fraction: 0.1
