"""Forecasts of past travel times."""

import typer

commands = typer.Typer()
