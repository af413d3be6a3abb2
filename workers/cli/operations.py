"""Commands for those who run the service."""

from typing import Annotated

import typer

from workers.cli.common import MOST, Json, opened
from workers.cli.data import feed_commands
from workers.cli.output import print_object, print_rows, progress, say

commands = typer.Typer()
jobs = typer.Typer(help="Rebuilds and jobs on tracks: queued, running and past.")
commands.add_typer(jobs, name="jobs", no_args_is_help=True)
JobId = Annotated[int, typer.Argument(metavar="ID", min=0, max=2**63 - 1)]


@jobs.command("list")
def list_(limit: Annotated[int, typer.Option(min=1, max=MOST)] = 30, json: Json = False) -> None:
    """List jobs, newest first."""
    from app.service.jobs import list_jobs

    with opened() as runtime:
        found = list_jobs(runtime, limit)
    rows = found if json else [{**job, "model": (job["result"] or {}).get("version")} for job in found]
    columns = ["id", "kind", "origin", "state", "step", "progress", "created", "finished", "model", "error"]
    print_rows(rows, json, columns, "No jobs.")


@jobs.command()
def show(job: JobId, json: Json = False) -> None:
    """Show a job, with its result."""
    from app.service.jobs import get_job

    with opened() as runtime:
        print_object(get_job(runtime, job), json)


@jobs.command()
def cancel(job: JobId, json: Json = False) -> None:
    """Stop a queued or running job. It publishes nothing."""
    from app.service.jobs import cancel_job

    with opened() as runtime:
        print_object(cancel_job(runtime, job), json)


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


@feed_commands.command("status")
def feed_status(
    minutes: Annotated[int, typer.Option(min=0, max=24 * 60, help="How many minutes to list.")] = 10,
    json: Json = False,
) -> None:
    """Show the live feed's rate, lag, freshness and rejects, and which processes are alive."""
    from app.service.feed_health import feed_health
    from app.service.lag import lag_meter

    with opened() as runtime:
        if runtime.settings.kafka_brokers:
            with lag_meter(runtime) as measure:
                measure()
        health = feed_health(runtime, minutes)
    tables = () if json else ("topics", "processes", "minutes")
    print_object({name: value for name, value in health.items() if name not in tables}, json)
    for name, rows in health.items():
        if name in tables and isinstance(rows, list) and rows:
            print(f"\n{name.capitalize()}")
            print_rows(rows, False)
