"""Gantrycast: route prediction from ETC gantry reads."""
