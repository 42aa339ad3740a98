"""A stand-in for the drivers of PMUs that the test machine lacks."""
