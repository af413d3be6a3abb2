"""The default model: the exit first, from counts, habit and a small network; then the way there."""
