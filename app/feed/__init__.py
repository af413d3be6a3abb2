"""Record formats and files in, typed reads out."""
