"""Benchmarks, each beside its peer in one run. `make bench` runs them; docs/benchmarks.md has the figures."""
