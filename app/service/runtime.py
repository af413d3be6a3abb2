"""The one place that wires settings to servers."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from app.service.audit.witness import witness
from app.settings import Settings
from app.store.alerts.alerts import Alerts
from app.store.alerts.orders import OrderStore
from app.store.alerts.queue import Queue
from app.store.alerts.suspects import Suspects
from app.store.alerts.vitals import Vitals
from app.store.audit import Audit
from app.store.cache import Cache
from app.store.database import Database
from app.store.embedded import embedded_servers
from app.store.habits import Habits
from app.store.jobs import Jobs
from app.store.keys import Keys
from app.store.line_sets import LineSets
from app.store.minutes import Minutes
from app.store.models import Models
from app.store.points import Points
from app.store.reads import Reads
from app.store.registry import RegistryStore
from app.store.rejects import Rejects
from app.store.samples import Samples
from app.store.settle import Settler
from app.store.travel import Forecasts, Steps
from app.store.trips import Trips
from app.trips.clock import event_now
from app.trips.state import MAX_READS, MAX_SIGHTINGS

RECENT_SECONDS = 0.5


class Runtime:
    def __init__(self, settings: Settings, database: Database, cache: Cache) -> None:
        points, silence = Points(database), settings.silence_us
        kept_for = 3 * 60 * settings.silence_minutes
        self.settings, self.database, self.cache = settings, database, cache
        self.reads = Reads(database, points)
        self.rejects = Rejects(database)
        self.settler = Settler(database, points, self.reads, silence)
        self.trips = Trips(database, points, silence)
        self.registry = RegistryStore(database)
        self.models = Models(database, cache)
        self.jobs = Jobs(database)
        self.keys, self.audit = Keys(database), Audit(database)
        self.live_trips = LineSets(cache, "trip", MAX_READS, kept_for)
        self.live_plates = LineSets(cache, "plate", MAX_SIGHTINGS, kept_for)
        self.habits = Habits(cache, self.trips, self.settler, self.recent_now, silence)
        self.samples = Samples(database)
        self.alerts, self.queue, self.vitals = Alerts(database), Queue(database), Vitals(database)
        self.suspects, self.orders = Suspects(database, self.trips, self.reads), OrderStore(database)
        self.travel_steps, self.travel_forecasts = Steps(database, self.trips), Forecasts(database)
        self.stirred = threading.Event()  # set when this process stores live reads
        self._minutes, self._now, self._now_until = Minutes(database), 0, 0.0

    def now(self) -> int | None:
        """Event time, in microseconds; None while nothing is stored."""
        now = event_now(*self._minutes.traffic())
        self._now, self._now_until = now or 0, time.monotonic() + RECENT_SECONDS
        return now

    def recent_now(self) -> int:
        """For those who ask all the time. It is 0 while nothing is stored."""
        return self._now if time.monotonic() < self._now_until else self.now() or 0


@contextmanager
def open_runtime(settings: Settings) -> Iterator[Runtime]:
    """Connect, starting an embedded server in place of each one that has no URL, and bring the schema up to date."""
    with ExitStack() as stack:
        database_url, redis_url = settings.database_url, settings.redis_url
        if not (database_url and redis_url):
            urls = stack.enter_context(embedded_servers(settings.home, postgres=not database_url, redis=not redis_url))
            database_url, redis_url = database_url or urls.database_url, redis_url or urls.redis_url
        assert database_url and redis_url
        database = stack.enter_context(closing(Database(database_url)))
        database.migrate()
        cache = stack.enter_context(closing(Cache(redis_url, database.instance())))
        runtime = Runtime(settings, database, cache)
        stack.enter_context(witness.get()(runtime))
        yield runtime
