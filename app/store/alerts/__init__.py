"""The tables behind alerts."""
