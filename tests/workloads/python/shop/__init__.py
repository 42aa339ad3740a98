"""The package whose functions the workloads spend their time in."""
