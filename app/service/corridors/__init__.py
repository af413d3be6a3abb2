"""Route families between two regions or stations, from GPS tracks or the GSDB."""
