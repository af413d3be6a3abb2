"""Forecasts of five-minute speeds. `model` is the way in."""
