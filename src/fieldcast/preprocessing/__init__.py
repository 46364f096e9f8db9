"""Quality control, allele harmonisation, name matching and line means."""
