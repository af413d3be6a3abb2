"""Commands for jobs."""

from typing import Annotated

import typer

from workers.cli.common import MOST, Json, opened
from workers.cli.output import print_object, print_rows

commands = typer.Typer(help="Rebuilds and jobs on tracks: queued, running and past.")
JobId = Annotated[int, typer.Argument(metavar="ID", min=0, max=2**63 - 1)]


@commands.command("list")
def list_(limit: Annotated[int, typer.Option(min=1, max=MOST)] = 30, json: Json = False) -> None:
    """List jobs, newest first."""
    from app.service.jobs import list_jobs

    with opened() as runtime:
        found = list_jobs(runtime, limit)
    rows = found if json else [{**job, "model": (job["result"] or {}).get("version")} for job in found]
    columns = ["id", "kind", "origin", "state", "step", "progress", "created", "finished", "model", "error"]
    print_rows(rows, json, columns, "No jobs.")


@commands.command()
def show(job: JobId, json: Json = False) -> None:
    """Show a job, with its result."""
    from app.service.jobs import get_job

    with opened() as runtime:
        print_object(get_job(runtime, job), json)


@commands.command()
def cancel(job: JobId, json: Json = False) -> None:
    """Stop a queued or running job. It publishes nothing."""
    from app.service.jobs import cancel_job

    with opened() as runtime:
        print_object(cancel_job(runtime, job), json)
