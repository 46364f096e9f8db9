# A fieldcast study. Run it with, for example:  fieldcast predict --config study.yml
# Paths are relative to this file. `fieldcast settings` lists every setting.

# These two files are simulated. Replace them with your own.
genotypes: simulated_markers.csv
phenotypes:
  - simulated_phenotypes.csv
  # A file without a year or region column can be given one:
  # - {path: trial_2025.xlsx, year: 2025, region: North}
# map: simulated_map.csv       # A linkage map in cM, for `cross`.
# pedigree: simulated_pedigree.csv
output: results

# traits: [yield]              # Unset: every numeric column that is not a key or a design column.
lower_is_better: [height]
# higher_is_better: [protein]  # Yield is by default. Nothing is selected on a trait without a direction.

# columns:                     # Only where the usual names do not find them.
#   line: germplasmName
#   environment: studyName

qc:
  maf: 0.05
  max_missing: 0.5

sparse_testing:
  scheme: target
  test_fractions: [0.15, 0.3, 0.5, 0.7]
  # target: R1                 # Unset: each region in turn.
  # compare_sources: true      # Which other region or year helps?

predict:
  select: 15
  max_per_family: 5
  # weights: {yield: 2, height: 1}
  # thresholds: {height: {max: 95}}
  # checks: [F01-001]

design:
  plots: 40                    # In each environment.
  # environments: [North, South, East]
  # checks: [F01-001]
  # max_per_line: 3            # Limited by the available seed.

cross:
  count: 10
  # max_per_parent: 3
  # max_coancestry: 0.1        # The report plots gain against coancestry.
