"""Use cases, each written once for the API, the CLI and the workers."""
