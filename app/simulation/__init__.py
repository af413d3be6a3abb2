"""A province with known truth, for the demo, tests and load."""
