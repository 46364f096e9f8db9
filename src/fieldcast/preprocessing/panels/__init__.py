"""The merge of several genotype files. A panel is a set of lines that were genotyped for one set of markers."""
