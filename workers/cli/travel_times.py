"""Travel times and routes."""

import typer

commands = typer.Typer()
