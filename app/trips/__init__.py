"""From reads to clean gantry sequences."""
