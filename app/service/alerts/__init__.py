"""Raising, delivering and handling alerts."""
