"""From an answer, its samples and its evidence to a risk."""
