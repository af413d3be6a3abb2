"""Stored road maps, and work on tracks that the API answers at once or queues. Only some modules need the extra."""
