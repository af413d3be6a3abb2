"""Classes, bands, Markov chains and their evaluation."""
