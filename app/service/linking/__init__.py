"""Linking tracks with each other and with stored trips."""
