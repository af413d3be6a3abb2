"""Route families."""

import typer

commands = typer.Typer()
