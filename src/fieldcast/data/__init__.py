"""Core data types: genotypes, phenotypes, the population and the dataset."""
