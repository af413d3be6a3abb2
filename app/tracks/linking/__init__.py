"""Whether two tracks are one vehicle."""
