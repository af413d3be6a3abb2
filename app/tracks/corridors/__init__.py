"""Route families between two regions."""
