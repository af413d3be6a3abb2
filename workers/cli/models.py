"""Commands that build, compare and manage models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.writing import check_outputs, replacing
from workers.cli.audited import shown
from workers.cli.common import Days, Json, opened
from workers.cli.output import print_object, print_rows, progress, say

if TYPE_CHECKING:
    from app.service.models import ModelView

commands = typer.Typer()
models = typer.Typer(help="Model versions and their live accuracy.")
Limit = Annotated[int, typer.Option(min=1, max=100_000)]
_CHECKED = ("cases", "next_top1", "exit_top1", "exit_top3", "calibration_error", "eta_within_30s")


@commands.command()
def rebuild(
    days: Days = None,
    force: Annotated[bool, typer.Option("--force", help="Publish it even if it fails its check.")] = False,
    json: Json = False,
) -> None:
    """Build, check and publish a model. One that fails its check is held back, with exit status 3."""
    from app.service import rebuild as service

    with opened() as runtime, progress("Starting") as show:
        model = shown(service.rebuild(runtime, days, show, force))
    _print_model(model, json)
    if model["held_back"]:
        say(f"Held back, since {model['held_back']}. To use it: gantrycast models promote {model['version']}")
        raise typer.Exit(3)


@commands.command()
def evaluate(
    days: Days = None,
    test_days: Annotated[int, typer.Option(min=1, help="How many of the last days to replay.")] = 1,
    html: Annotated[Path | None, typer.Option(help="Also write a report with plots to this file.")] = None,
    json: Json = False,
) -> None:
    """Compare the models on the last day, each trained on the days before it."""
    from app.prediction.evaluation import score_table
    from app.prediction.report import render_report, tables
    from app.service.rebuild import compare_models

    check_outputs([html], [])
    with opened() as runtime, progress("Replaying"):
        judged = compare_models(runtime, days, test_days)
    scores = score_table(judged)
    if json:
        print_rows(scores, True)
    for title, rows in () if json else tables(scores):
        print(f"\n{title}")
        print_rows(rows, False)
    if html:
        with replacing(html) as draft:
            draft.write_text(render_report(judged, scores), "utf-8")


@models.command("list")
def list_(limit: Limit = 30, json: Json = False) -> None:
    """List versions, newest first."""
    from app.service.models import list_models

    with opened() as runtime:
        found = list_models(runtime, limit)
    rows = found if json else [{**model, "exit_top1": (model["check"] or {}).get("exit_top1")} for model in found]
    print_rows(rows, json, ["version", "current", "last_day", "trips", "exit_top1", "held_back"], "No models.")


@models.command()
def show(
    version: Annotated[
        int | None, typer.Argument(min=0, max=2**31 - 1, help="The current one, if none is given.")
    ] = None,
    json: Json = False,
) -> None:
    """Describe a version, with its classes and bands in words."""
    from app.service.models import show_model

    with opened() as runtime:
        _print_model(show_model(runtime, version), json)


@models.command()
def promote(version: Annotated[int, typer.Argument(min=0, max=2**31 - 1)], json: Json = False) -> None:
    """Make a version current, even one that was held back."""
    from app.service.models import promote_model

    with opened() as runtime:
        _print_model(promote_model(runtime, version), json)


@models.command()
def rollback(json: Json = False) -> None:
    """Go back to the version that was current before this one."""
    from app.service.models import roll_back_model

    with opened() as runtime:
        _print_model(shown(roll_back_model(runtime)), json)


@models.command()
def accuracy(limit: Limit = 30, json: Json = False) -> None:
    """Show how sampled live predictions turned out, in per cent."""
    from app.service.models import live_accuracy

    with opened() as runtime:
        print_rows(
            live_accuracy(runtime, limit), json, empty="No sampled trip has ended yet. `serve` takes the samples."
        )


def _print_model(model: "ModelView", as_json: bool) -> None:
    fields = {name: "\n".join(value) if isinstance(value, list) else value for name, value in model.items()}
    fields["check"] = model["check"] and {name.replace("_", " "): model["check"][name] for name in _CHECKED}
    print_object(model if as_json else fields, as_json)
