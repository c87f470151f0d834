"""Record: the verdict log and telemetry."""
