"""Models that compare texts: entailment judges and embedders."""
