"""A simulated shop of any size, for the demo, tests and benchmarks. No real visitor is in it."""
