"""Commands that try a feed out, and show how it is doing."""

from pathlib import Path
from typing import Annotated

import typer

from app.errors import BadInput
from workers.cli.common import MOST, DateOrder, Encoding, Feed, Json, Sheet, adjusted, get_settings, opened
from workers.cli.output import print_object, print_rows

commands = typer.Typer(help="Try a feed out, and see how it is doing.")


@commands.command()
def check(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    topic: Annotated[list[str] | None, typer.Option(help="A Kafka topic; may be repeated.")] = None,
    start: Annotated[str | None, typer.Option(help="Sample the topics from this time.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=MOST, help="Records to try from each source.")] = 1000,
    feed: Feed = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Show how files or topics would be read, storing and committing nothing."""
    from app.feed.files import expand
    from app.service.feed_check import check_file, check_topic
    from app.service.times import to_datetime, to_micros

    if not files and not topic:
        raise BadInput("name a file, or a topic with --topic")
    settings, options = get_settings(), {"date_order": date_order, "encoding": encoding, "sheet": sheet}
    since = to_datetime(to_micros(start, settings.timezone)) if start else None
    reports = [
        check_file(settings, path, adjusted(settings.mapping(feed), **options), limit)
        for path in (expand(files) if files else [])
    ]
    for name in topic or []:
        mapping = settings.mapping(feed or (name if name in settings.feeds else None))
        reports.append(check_topic(settings, name, adjusted(mapping, **options), limit, since))
    for report in reports:
        print_object(report if json else {k: v for k, v in report.items() if k not in ("sample", "rejects")}, json)
        for rows in () if json else filter(None, (report["sample"], report["rejects"])):
            print()
            print_rows(rows, False, [name for name in rows[0] if any(row[name] is not None for row in rows)])


@commands.command("status")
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
