# The defaults, which `make docs` generates from the options models in src/fieldcast/config.
# Override them in conf/local/parameters.yml, or with --params.

columns:
  # The phenotype column that names the line.
  line: null
  # The column that names the environment.
  environment: null
  # The column that names the family.
  family: null
  # The column that names the site, which recurs over years.
  location: null
  # The column that gives the year.
  year: null
  # The column that names a group of environments.
  region: null
  # The column of line names in a marker table.
  sample: null

reading:
  # The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
  encoding: null
  # The layout of a marker table. One of `lines_in_rows`, `markers_in_rows`.
  orientation: null
  # The delimiter of a text table. One of `tab`, `semicolon`, `comma`, `pipe`, `space`.
  separator: null
  # The decimal mark. It decides whether 1,234 is about one or over a thousand. One of `point`, `comma`.
  decimal: null
  # The sheet to read, where a workbook has several tables.
  sheet: null
  # The coding of a numeric marker table. A dosage ranges from 0 to the ploidy; 0/1 and 1/2 are the two homozygotes;
  # 0/2/1 is DArT's one-row coding, in which 2 is the heterozygote. One of `dosage`, `-1/0/1`, `0/1`, `1/2`, `0/2/1`,
  # `scaled`.
  coding: null
  # The highest dosage: 2 for a diploid, 4 for a tetraploid.
  ploidy: null
  # An additional code for a missing call in a marker table, such as -9.
  missing_call: null
  # For a saved model and dosages whose allele is unknown: `alt` if they count the allele that the model counts, `ref`
  # if they count the other. One of `alt`, `ref`.
  counted_allele: null
  # Columns of a marker table that are not read.
  ignore_columns: null
  # The marker matrix or kinship to read from an R file that holds several objects.
  r_object: null
  # The line names of PLINK files. Unset: detected from the FID and IID columns. One of `IID`, `FID_IID`.
  plink_names: null
  # The VCF field to read. Unset: GT, and DS in records that have no GT. One of `GT`, `DS`.
  vcf_field: null
  # With `pass`, VCF records that failed a FILTER are excluded. One of `ignore`, `pass`.
  vcf_filter: ignore

layout:
  # One column for each of the `traits`, one row for each of the `observations`, or one column for each of the
  # `environments`. One of `traits`, `observations`, `environments`.
  shape: null
  # The trait in a file with one column for each environment. With it, files that have no environment column are read in
  # that shape.
  trait: null
  # The column that names each row's trait.
  trait_column: null
  # The column of values beside the trait column.
  value_column: null
  # The column that names trials within an environment.
  trial: null
  # The column of replicates within a trial.
  replicate: null
  # The column of blocks within a replicate.
  block: null
  # The column that gives a plot's row in the field.
  row: null
  # The column that gives a plot's column in the field.
  column: null
  # The column that identifies a plot.
  plot: null
  # Columns whose levels are separate environments, such as a treatment with an unusual name.
  conditions: null
  # Columns to leave out, which would otherwise be taken for keys, design or traits.
  ignore: null
  # One more code for a missing value, such as -9.
  missing_value: null
  # Whether each file with no environment column is an environment, named after it.
  environment_per_file: null
  # The table to read from an R file that holds several.
  r_object: null

qc:
  # Markers with a rarer minor allele are dropped.
  maf: 0.05
  # Markers, and then lines, with more missing calls are dropped.
  max_missing: 0.5
