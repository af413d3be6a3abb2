"""Commands for alerts."""

import sys
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.errors import BadInput
from app.writing import check_outputs, replacing
from workers.cli.audited import each_shown, shown
from workers.cli.common import MOST, By, Json, Note, checked, get_settings, opened, stop_on_signal, user
from workers.cli.output import plain, print_json, print_object, print_rows, progress, say

if TYPE_CHECKING:
    from app.service.alerts.views import AlertView

alerts = typer.Typer(help="Abnormal trips, faulty gantries and the service's own troubles.")
COLUMNS = ["id", "time", "kind", "severity", "trip_id", "vehicle_id", "point_id", "score", "reason"]

Kinds = Annotated[list[str] | None, typer.Option(help="May be repeated.")]
Subject = Annotated[Literal["vehicle", "gantry", "operations"] | None, typer.Option()]
Severity = Annotated[Literal["low", "medium", "high"] | None, typer.Option(help="This or higher.")]
Since = Annotated[str | None, typer.Option("--since", "--from")]
Until = Annotated[str | None, typer.Option("--until", "--to", help="A date alone includes that day.")]
Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write them for Excel; - for standard output.")]


@alerts.command("list")
def list_(
    every: Annotated[bool, typer.Option("--all", help="With the handled, the cleared and those of scans.")] = False,
    kind: Kinds = None,
    subject: Subject = None,
    severity: Severity = None,
    state: Annotated[Literal["active", "cleared", "withdrawn"] | None, typer.Option()] = None,
    handling: Annotated[Literal["none", "acknowledged", "confirmed", "dismissed"] | None, typer.Option()] = None,
    source: Annotated[Literal["live", "scan"] | None, typer.Option()] = None,
    vehicle: Annotated[str | None, typer.Option(help="A plate, with or without its colour, or a pseudonym.")] = None,
    trip: str | None = None,
    point: str | None = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=MOST, help="100 for a table of open alerts; else no limit.")
    ] = None,
    csv: Csv = None,
    json: Json = False,
) -> None:
    """List the open live alerts, newest first. Withdrawn ones are listed only by --state withdrawn."""
    from app.service.alerts.desk import AlertQuery, every_alert
    from app.service.alerts.watch import Watch

    only_open = not (every or state or handling)
    query = checked(
        AlertQuery,
        **{"kind": kind or [], "subject": subject, "severity": severity, "state": state, "handling": handling},
        **{"vehicle": vehicle, "trip": trip, "point": point, "since": since, "until": until},
        open=only_open or None,
        source=source or ("live" if only_open else None),
    )
    _check_csv(csv)
    limit = limit or (None if every or json or csv else 100)
    with opened() as runtime:
        Watch(runtime).catch_up(regardless=False)
        found = every_alert(runtime, query)
        _put_out(each_shown(islice(found, limit)), csv, json, COLUMNS if only_open else [*COLUMNS, "state", "handling"])
        if next(found, None):
            say(f"There are more than these {limit:,}; raise --limit to see them.")


@alerts.command()
def show(alert_id: Annotated[str, typer.Argument(metavar="ID")], json: Json = False) -> None:
    """Show an alert with its evidence, where to meet the vehicle, and its notes."""
    from app.service.alerts.desk import show_alert

    with opened() as runtime:
        alert = shown(show_alert(runtime, alert_id))
    if json:
        print_json([alert])
        return
    evidence = dict(alert["evidence"])
    tables = [
        (evidence.pop("findings", []), ["time", "kind", "reason"]),
        (evidence.pop("reads", []), ["time", "kind", "point_id", "vehicle_id", "vehicle_class", "tag_id", "record_id"]),
        (alert["meet"], ["last_gantry", "station", "probability", "eta", "eta_low", "eta_high"]),
        (alert["notes"], ["time", "handling", "by", "note"]),
    ]
    print_object({name: value for name, value in alert.items() if not isinstance(value, list | dict)} | evidence, False)
    for rows, columns in tables:
        if rows:
            print()
            print_rows(rows, False, columns)


@alerts.command()
def tail(
    kind: Kinds = None,
    subject: Subject = None,
    severity: Severity = None,
    after: Annotated[int | None, typer.Option(min=0, help="The event_id to go on from; else from now.")] = None,
    json: Json = False,
) -> None:
    """Print each change to a live alert as it happens."""
    from app.service.alerts.desk import Interest
    from app.service.alerts.stream import tail_events

    interest, stop = checked(Interest, kind=kind or [], subject=subject, severity=severity), stop_on_signal()
    with opened() as runtime:
        events = tail_events(runtime, interest, after, stop)
        say("Waiting for alerts")
        for event in each_shown(events):
            if json:
                print_json([event])
            else:
                fields = event["time"], event["change"], event["id"], event["severity"], event["kind"]
                print(plain("  ".join([*fields, event["vehicle_id"] or "-", event["reason"]])), flush=True)


@alerts.command()
def scan(
    since: Annotated[str, typer.Option("--from", "--since", help="Trips that began from this time.")],
    until: Annotated[str, typer.Option("--to", "--until", help="A date alone includes that day.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing.")] = False,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An alert setting to try; may be repeated.")
    ] = None,
    csv: Csv = None,
    json: Json = False,
) -> None:
    """Run the rules over stored history. Nothing goes on the live feed."""
    from app.alerts.tuning import Tuning
    from app.service.alerts import scan as service
    from app.service.times import period

    settings = get_settings()
    tuning = checked(Tuning, **dict(settings.alerts) | dict(map(_setting, changes or [])))
    first, last = period(since, until, settings.timezone)
    if first is None or last is None:
        raise BadInput("--from and --to each need a time, such as 2022-02-26T08:30")
    _check_csv(csv)
    with opened() as runtime, progress("Scanning") as report:
        found = shown(service.scan(runtime, first, last, tuning, dry_run, report))
    _put_out(found, csv, json, COLUMNS)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(one["kind"] for one in found).most_common())
    if found:
        say(f"Found {counts}" + ("; nothing was stored." if dry_run else "."))


@alerts.command()
def offenders(
    since: Since = None,
    until: Until = None,
    min_alerts: Annotated[int, typer.Option(min=1, max=MOST)] = 2,
    limit: Annotated[int, typer.Option(min=1, max=MOST)] = 100,
    json: Json = False,
) -> None:
    """Rank repeat offenders by the distance that they were not charged for."""
    from app.service.alerts import desk

    with opened() as runtime:
        found = shown(desk.offenders(runtime, since, until, min_alerts, limit))
    print_rows(found, json, empty="No repeat offenders.")


def _handler(action: str) -> Callable[..., None]:
    def handle(
        ids: Annotated[list[str], typer.Argument(metavar="ID...")], note: Note = None, by: By = None, json: Json = False
    ) -> None:
        from app.alerts.alert import HANDLINGS
        from app.service.alerts import desk

        remark = checked(desk.Remark, note=note, by=by)
        with opened() as runtime:
            known = [desk.show_alert(runtime, one)["id"] for one in ids]
            handled = [shown(desk.handle_alert(runtime, one, HANDLINGS[action], remark, user())) for one in known]
        print_rows(handled, json, ["id", "kind", "vehicle_id", "handling"])

    return handle


for _action, _meaning in {
    "acknowledge": "Say that someone is looking at an alert. It stays open.",
    "confirm": "Close an alert as real.",
    "dismiss": "Close an alert as false or harmless.",
}.items():
    alerts.command(_action, help=_meaning)(_handler(_action))


def _setting(given: str) -> tuple[str, Any]:
    name, _, value = given.partition("=")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise BadInput(f"--set {given}: write it as in the settings file, like skipped_gantries=4") from None


def _check_csv(csv: Path | None) -> None:
    check_outputs([] if str(csv) == "-" else [csv], [])


def _put_out(found: Iterable["AlertView"], csv: Path | None, as_json: bool, columns: list[str]) -> None:
    from app.service.alerts.export import csv_parts

    if csv is None:
        print_rows(found, as_json, columns, "No alerts.")
    elif str(csv) == "-":
        sys.stdout.buffer.writelines(csv_parts(found))
    else:
        with replacing(csv) as draft, draft.open("wb") as file:
            file.writelines(csv_parts(found))
