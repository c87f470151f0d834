"""The figures as sentences and tables."""
