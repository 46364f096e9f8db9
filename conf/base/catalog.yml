# Each setting is available here as a global. These three globals are absolute paths:
#   output  the results, with one directory for each pipeline
#   data    the data layers: data/ for the default output, and otherwise <output>/.fieldcast/data
#   state   <output>/.fieldcast

# Raw data. A filepath may also be typed here. If no input has one, the simulated example is used.

_raw: &raw
  metadata: {kedro-viz: {layer: raw}}

genotypes:
  <<: *raw
  type: fieldcast.datasets.inputs.GenotypesDataset
  filepath: ${globals:genotypes}
  load_args:
    columns: ${globals:columns}
    reading: ${globals:reading}

kinships:
  <<: *raw
  type: fieldcast.datasets.inputs.KinshipsDataset
  filepath: ${globals:kinship}
  load_args:
    reading: ${globals:reading}

phenotypes:
  <<: *raw
  type: fieldcast.datasets.inputs.PhenotypesDataset
  filepath: ${globals:phenotypes}
  load_args:
    columns: ${globals:columns}
    reading: ${globals:reading}
    layout: ${globals:layout}
    traits: ${globals:traits}
    secondary_traits: ${globals:secondary_traits}

pedigree:
  <<: *raw
  type: fieldcast.datasets.inputs.PedigreeDataset
  filepath: ${globals:pedigree}
  load_args:
    reading: ${globals:reading}

hybrids:
  <<: *raw
  type: fieldcast.datasets.inputs.HybridsDataset
  filepath: ${globals:hybrids}
  load_args:
    reading: ${globals:reading}

synonyms:
  <<: *raw
  type: fieldcast.datasets.inputs.SynonymsDataset
  filepath: ${globals:synonyms}
  load_args:
    reading: ${globals:reading}

environments:
  <<: *raw
  type: fieldcast.datasets.inputs.EnvironmentsDataset
  filepath: ${globals:environments}
  load_args:
    columns: ${globals:columns}
    reading: ${globals:reading}
    layout: ${globals:layout}

weather:
  <<: *raw
  type: fieldcast.datasets.inputs.WeatherDataset
  filepath: ${globals:weather}
  load_args:
    columns: ${globals:columns}
    reading: ${globals:reading}
    layout: ${globals:layout}

genetic_map:
  <<: *raw
  type: fieldcast.datasets.inputs.GeneticMapDataset
  filepath: ${globals:map}
  load_args:
    reading: ${globals:reading}

parent_pairs:
  <<: *raw
  type: fieldcast.datasets.inputs.ParentPairsDataset
  filepath: ${globals:cross.pairs}
  load_args:
    reading: ${globals:reading}

saved_model:
  <<: *raw
  type: fieldcast.datasets.inputs.SavedModelDataset
  filepath: ${globals:from_model}

stored_studies:
  <<: *raw
  type: fieldcast.datasets.stored_studies.StoredStudiesDataset
  path: ${globals:output}
  studies: [mismatch, sparse_testing]

# The settings, input checksums and versions, which a hook saves before the first node.
provenance:
  type: json.JSONDataset
  filepath: ${globals:state}/provenance.json

"{pipeline}.checkpoints":
  type: fieldcast.datasets.checkpoints.CheckpointsDataset
  path: ${globals:state}/checkpoints/{pipeline}

# The data layers. A run rebuilds any of these datasets that is absent or stale.

_intermediate: &intermediate
  metadata: {kedro-viz: {layer: intermediate}}

marker_missingness:
  <<: *intermediate
  type: pandas.ParquetDataset
  filepath: ${globals:data}/02_intermediate/marker_missingness.parquet

marker_checks:
  <<: *intermediate
  type: pandas.ParquetDataset
  filepath: ${globals:data}/02_intermediate/marker_checks.parquet

filtered_genotypes:
  <<: *intermediate
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/02_intermediate/filtered_genotypes.zip

assembled_lines:
  <<: *intermediate
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/02_intermediate/assembled_lines.zip

_primary: &primary
  metadata: {kedro-viz: {layer: primary}}

lines:
  <<: *primary
  type: pandas.ParquetDataset
  filepath: ${globals:data}/03_primary/lines.parquet

trial_environments:
  <<: *primary
  type: pandas.ParquetDataset
  filepath: ${globals:data}/03_primary/trial_environments.parquet

plots:
  <<: *primary
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/03_primary/plots.zip

trait_directions:
  <<: *primary
  type: json.JSONDataset
  filepath: ${globals:data}/03_primary/trait_directions.json

breeding_dataset:
  <<: *primary
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/03_primary/breeding_dataset.zip

_feature: &feature
  metadata: {kedro-viz: {layer: feature}}

genomic_kinship:
  <<: *feature
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/04_feature/genomic_kinship.zip

_model_input: &model_input
  metadata: {kedro-viz: {layer: model_input}}

family_splits:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/family_splits.zip

partitions:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/partitions.zip

target_training_sets:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/target_training_sets.zip

enriched_training_sets:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/enriched_training_sets.zip

training_plan:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/training_plan.zip

design_problem:
  <<: *model_input
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/05_model_input/design_problem.zip

_models: &models
  metadata: {kedro-viz: {layer: models}}

discriminators:
  <<: *models
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/06_models/discriminators.zip

cross_validated_accuracy:
  <<: *models
  type: pandas.ParquetDataset
  filepath: ${globals:data}/06_models/cross_validated_accuracy.parquet

configured_model:
  <<: *models
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/06_models/configured_model.zip

selection_criteria:
  <<: *models
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/06_models/selection_criteria.zip

candidates:
  <<: *models
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/06_models/candidates.zip

design_model:
  <<: *models
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/06_models/design_model.zip

_model_output: &model_output
  metadata: {kedro-viz: {layer: model_output}}

weighted_fits:
  <<: *model_output
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/07_model_output/weighted_fits.zip

unweighted_fits:
  <<: *model_output
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/07_model_output/unweighted_fits.zip

target_fits:
  <<: *model_output
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/07_model_output/target_fits.zip

enriched_fits:
  <<: *model_output
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/07_model_output/enriched_fits.zip

# Any other name without a dot. A value that a bundle cannot store stays in memory.
"{name}":
  type: fieldcast.datasets.files.BundleDataset
  filepath: ${globals:data}/02_intermediate/{name}.zip

# Results. A run stages them, and replaces each pipeline's directory only when it has succeeded.

predict.model:
  <<: *models
  type: fieldcast.datasets.files.ModelDataset
  filepath: ${globals:output}/predict/model

"{pipeline}.predictions":
  <<: *model_output
  type: fieldcast.datasets.results.TableDataset
  filepath: ${globals:output}/{pipeline}/predictions.csv

_reporting: &reporting
  metadata: {kedro-viz: {layer: reporting}}

"{pipeline}.report":
  <<: *reporting
  type: fieldcast.datasets.results.PageDataset
  filepath: ${globals:output}/{pipeline}/report.html

"{pipeline}.run":
  <<: *reporting
  type: json.JSONDataset
  filepath: ${globals:output}/{pipeline}/run.json

predict.workbook:
  <<: *reporting
  type: fieldcast.datasets.files.BytesDataset
  filepath: ${globals:output}/predict/ranking.xlsx

design.workbook:
  <<: *reporting
  type: fieldcast.datasets.files.BytesDataset
  filepath: ${globals:output}/design/plan.xlsx

cross.workbook:
  <<: *reporting
  type: fieldcast.datasets.files.BytesDataset
  filepath: ${globals:output}/cross/crosses.xlsx

ingestion.qc:
  type: json.JSONDataset
  filepath: ${globals:output}/ingestion/qc.json

"{pipeline}.{table}":
  type: fieldcast.datasets.results.TableDataset
  filepath: ${globals:output}/{pipeline}/{table}.csv
