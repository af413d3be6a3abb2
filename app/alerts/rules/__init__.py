"""The rules for vehicles. Each takes a scene and the tuning, and yields findings."""
