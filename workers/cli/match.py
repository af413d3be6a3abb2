"""Map matching."""

import typer

commands = typer.Typer()
