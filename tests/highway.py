"""A small expressway for alerts: A to H one way and h to a the other, with a long way round from B to E."""

from datetime import timedelta

from app.feed.mapping import Mapping
from app.service.alerts.desk import AlertQuery, every_alert
from app.service.alerts.watch import Watch
from app.service.files import import_batches, import_network
from app.service.rebuild import rebuild
from tests.roads import MONDAY, batch, drive, take, traffic

ROAD, BACK = ">S A B C D E F G H <X", ">X h g f e d c b a <S"
PATHS = {
    ROAD: 1200,
    BACK: 300,
    ">S A B P Q R <Y": 200,
    ">Z P Q R U V E F G H <X": 200,
    ">S A B C": 100,  # leaves for another road, with no exit record
}
HISTORY = traffic(PATHS, days=2, vehicle_class="1")
TODAY = MONDAY + timedelta(days=2)
NOON = TODAY + timedelta(hours=12)


def build(runtime, folder):
    (folder / "gantries.csv").write_text("point_id,opposite_id\n" + "".join(f"{g},{g.lower()}\n" for g in "ABCDEFGH"))
    import_network(runtime, [folder / "gantries.csv"], Mapping())
    import_batches(runtime, [batch(HISTORY)], None)
    rebuild(runtime, None)


def ordinary(start, hours):
    """A trip on the main road every minute."""
    return [read for minute in range(int(60 * hours)) for read in drive(ROAD, start + timedelta(minutes=minute))]


def between(records, start, end):
    return sorted(
        (one for one in records if start.isoformat() <= one["time"] < end.isoformat()), key=lambda one: one["time"]
    )


def shifted(records, seconds, points=None):
    def moved(time):
        return (type(MONDAY).fromisoformat(time) + timedelta(seconds=seconds)).isoformat()

    return [one | {"time": moved(one["time"])} if not points or one["point_id"] in points else one for one in records]


def feed(runtime, *batches):
    """Take each batch through the live path and the rules."""
    watch = Watch(runtime)
    for records in batches:
        take(runtime, records)
        watch.catch_up(regardless=True)


def alerts(runtime, **query):
    return list(every_alert(runtime, AlertQuery(**query)))


def changes(runtime):
    return [(event.change, event.alert.kind) for event in runtime.alerts.events(0, 1000)]
