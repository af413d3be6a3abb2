"""Whether each gantry is working."""
