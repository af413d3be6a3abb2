"""Road maps: directed edges, from a table, GeoJSON or OpenStreetMap."""
