"""Gantries, stations and segments: declared, and learnt from traffic."""
