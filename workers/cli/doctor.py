"""The doctor command."""

import typer

from workers.cli.common import Json
from workers.cli.output import print_rows, progress, say

commands = typer.Typer()


@commands.command()
def doctor(json: Json = False) -> None:
    """Name what is misconfigured, and how to fix it. It changes nothing, and exits with 1 if it finds a fault."""
    from app.service.doctor.rounds import examine

    with progress("Checking"):
        findings = list(examine())
    print_rows(findings, json)
    if faults := sum(finding["level"] == "fault" for finding in findings):
        say(f"Found {faults} fault{'s' * (faults > 1)}.")
        raise typer.Exit(1)
