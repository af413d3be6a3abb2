"""Travel times and routes."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from workers.cli.audited import shown
from workers.cli.common import DateOrder, Days, Encoding, Files, Json, Sheet, adjusted, checked, get_settings, opened
from workers.cli.output import print_json, print_object, print_rows, progress, say

if TYPE_CHECKING:
    from app.service.runtime import Runtime
    from app.service.travel.desk import Desk
    from app.service.travel.views import Answer

commands = typer.Typer()
Method = Annotated[Literal["best", "paper"], typer.Option(help="The paper's is ARIMA, K-means levels and Dijkstra.")]
VehicleClass = Annotated[str | None, typer.Option(help="Else all classes together.")]
When = Annotated[str | None, typer.Option(help="Past or future; else now, which is the end of the data.")]
Point = Annotated[str, typer.Argument(help="The id or name of a gantry or station.")]


@commands.command("import")
def import_(
    files: Files, date_order: DateOrder = None, encoding: Encoding = None, sheet: Sheet = None, json: Json = False
) -> None:
    """Load five-minute speeds: M05A, or time, from_id, to_id, speed_kmh, and optionally vehicle_class and volume."""
    from app.service.travel.speeds import import_speeds

    mapping = adjusted(get_settings().mapping(None), date_order=date_order, encoding=encoding, sheet=sheet)
    with opened() as runtime, progress("Importing"):
        done = shown(import_speeds(runtime, files, mapping))
    print_object(done, json)


@commands.command()
def fit(method: Method = "best", days: Days = None, json: Json = False) -> None:
    """Fit the forecasts now. From then on they are fitted again after each rebuild."""
    from app.service.travel.desk import FORECASTERS, travel_status
    from app.service.travel.fitting import fit_now

    with opened() as runtime, progress("Starting") as show:
        fit_now(runtime, FORECASTERS[method], days, show)
        [fitted] = [one for one in travel_status(runtime)["fits"] if one["method"] == method]
    print_object(fitted, json)


@commands.command()
def status(json: Json = False) -> None:
    """Show how far the travel times reach, and when their forecasts were fitted."""
    from app.service.travel.desk import travel_status

    with opened() as runtime:
        print_object(travel_status(runtime), json)


@commands.command()
def times(
    point: Annotated[str | None, typer.Argument(help="Only the segments at this gantry, or the one from A>B.")] = None,
    time: When = None,
    minutes: Annotated[list[int] | None, typer.Option(help="Later; may be repeated. Else 0, 15, 30 and 60.")] = None,
    vehicle_class: VehicleClass = None,
    method: Method = "best",
    json: Json = False,
) -> None:
    """Show each segment's travel time and congestion level, now and later."""
    from app.service.travel.times import travel_times
    from app.service.travel.views import TimesQuery

    later = {"minutes": minutes} if minutes else {}
    query = checked(TimesQuery, point=point, time=time, vehicle_class=vehicle_class, method=method, **later)
    with opened() as runtime:
        found = travel_times(_desk(runtime), query, runtime.now() or 0)
    if json:
        print_json([found])
        return
    rows = [
        {"from": one["from_id"], "to": one["to_id"], "km": _km(one["length_m"]), "clear": _clock(one["free_seconds"])}
        | {
            f"in {minutes} min": f"{_clock(seconds)} {level}" + f" ({basis})" * (basis in ("usual", "assumed"))
            for minutes, seconds, level, basis in zip(
                found["minutes"], one["seconds"], one["level"], one["basis"], strict=True
            )
        }
        for one in found["segments"]
    ]
    print(f"From {found['time']}", flush=True)
    print_rows(rows, False, empty="No segment is known.")
    _say_notes(found)


@commands.command()
def route(
    origin: Point,
    destination: Point,
    departure: When = None,
    vehicle_class: VehicleClass = None,
    closed: Annotated[list[str] | None, typer.Option(help="A segment as 'A>B', or a point; may be repeated.")] = None,
    planned_closures: Annotated[bool, typer.Option(help="Keep off their gantries while they last.")] = True,
    alternatives: Annotated[int, typer.Option(help="At most; up to 5.")] = 2,
    method: Method = "best",
    remove: Annotated[int, typer.Option(help="How many of the slowest levels the paper's method removes.")] = 2,
    json: Json = False,
) -> None:
    """Find the fastest route and its alternatives."""
    from app.service.travel.routes import find_routes
    from app.service.travel.views import RouteQuery

    query = checked(
        RouteQuery,
        origin=origin,
        destination=destination,
        departure=departure,
        vehicle_class=vehicle_class,
        closed=closed or [],
        planned_closures=planned_closures,
        alternatives=alternatives,
        method=method,
        remove=remove,
    )
    with opened() as runtime:
        found = find_routes(_desk(runtime), query, runtime.now() or 0)
    if json:
        print_json([found])
        return
    print(f"Leaving at {found['departure']}")
    for number, one in enumerate(found["routes"]):
        title, length = f"Alternative {number}" if number else "Route", _km(one["length_m"])
        print(
            f"\n{title}: {_clock(one['seconds'])} ({_clock(one['free_seconds'])} on clear roads), "
            f"{f'{length:,.1f} km, ' if length else ''}arriving at {one['arrival']}",
            flush=True,
        )
        rows = [
            {"at": leg["entered"][11:19], "from": leg["from_id"], "to": leg["to_id"], "km": _km(leg["length_m"])}
            | {"time": _clock(leg["seconds"]), "km/h": leg["speed_kmh"], "level": leg["level"], "basis": leg["basis"]}
            | ({"name": leg["to_name"]} if any(other["to_name"] for other in one["legs"]) else {})
            for leg in one["legs"]
        ]
        print_rows(rows, False, empty="It is there already.")
    _say_notes(found)


def _desk(runtime: "Runtime") -> "Desk":
    """A command does not count on a worker to have fitted and refreshed the forecasts."""
    from app.service.travel.desk import Desk
    from app.service.travel.fitting import due_fits, fit_due
    from app.service.travel.refreshing import refresh

    desk = Desk(runtime)
    with progress("Forecasting") as show:
        if due_fits(runtime):
            fit_due(runtime, show)
        refresh(desk.boards)
    return desk


def _say_notes(answer: "Answer") -> None:
    for note in answer["notes"]:
        say(note)


def _clock(seconds: float) -> str:
    """
    >>> _clock(59.6), _clock(3725)
    ('1:00', '1:02:05')
    """
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def _km(metres: int | None) -> float | None:
    return None if metres is None else metres / 1000
