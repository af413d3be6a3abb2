"""GPS tracks: reading and cleaning them, matching them to roads, and route families."""
