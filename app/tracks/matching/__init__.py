"""Which roads a track took."""
