"""The best that any predictor could do: Bayes' rule on the simulator's own distributions.

The oracle knows the network, the profiles, the tastes and their routes, but of a driver only what was read.
Given the trip's origin, its destination and the driver's taste are independent, and together they fix the route:

    P(destination, taste | reads) ∝ P(destination | earlier trips, time) P(taste | earlier routes) P(gantries | route)

What is approximate is listed in docs/simulator.md.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import ndtr

from app.errors import BadInput
from app.simulation.arrays import Floats, Ints, shares
from app.simulation.profiles import PROFILES, Profile
from app.simulation.routes import TASTE_SHARES
from app.simulation.sightings import Sighting, sight
from app.simulation.simulator import Simulator

UNEXPLAINED = 1e-6  # the chance allowed to what the model says cannot happen
NEGLIGIBLE = 1e-7
SCHEMA = pl.Schema({"trip_id": pl.String, "last_gantry": pl.String, "probability": pl.Float64})


class Oracle:
    """`calendar` says of each day observed, in `history` or among the trips to predict, whether it is a rest day.

    `history` may run past the trips to predict: only a vehicle's trips that began earlier are used.
    """

    def __init__(self, simulator: Simulator, history: pl.DataFrame, calendar: Mapping[date, bool]) -> None:
        self._simulator, self._history, self._calendar = simulator, history, calendar
        self._graph, self._routes = simulator.province.graph, simulator.routes
        self._cost_to = np.ascontiguousarray(self._routes.cost[:, :, self._graph.terminal_node])

    def predict(self, reads: pl.DataFrame) -> pl.DataFrame:
        """trip_id, last_gantry, probability for each trip in `reads`, as of its last read; most likely first."""
        province = self._simulator.province
        past: dict[str | None, list[Sighting]] = defaultdict(list)
        for trip in sight(province, self._history.join(reads.select("vehicle_id"), on="vehicle_id", how="semi")):
            if len(trip.links) and trip.day in self._calendar:
                past[trip.vehicle_id].append(trip)
        rows: list[tuple[str, str, float]] = []
        gantries = province.gantries["point_id"].to_list()
        for trip in map(self._dated, sight(province, reads)):
            earlier = [
                other
                for other in past[trip.vehicle_id]
                if other.trip_id != trip.trip_id and (other.day, other.start_h) < (trip.day, trip.start_h)
            ]
            chances = self._last_link(trip, earlier)
            likeliest = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances > NEGLIGIBLE)]
            rows += [(trip.trip_id, gantries[link], chances[link]) for link in likeliest]
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")

    def _dated(self, trip: Sighting) -> Sighting:
        """A trip from over the border may begin before midnight and be first read after it."""
        if trip.day in self._calendar:
            return trip
        eve = trip.day - timedelta(days=1)
        if trip.entry is None and eve in self._calendar:
            return replace(trip, day=eve, start_h=trip.start_h + 24, end_h=trip.end_h + 24)
        raise BadInput(f"The oracle's calendar does not say whether {trip.day} is a rest day.")

    def _last_link(self, trip: Sighting, earlier: list[Sighting]) -> Floats:
        terminals = np.arange(len(self._graph.terminal_node))
        goods = any(profile.goods and trip.vehicle_class in profile.classes for profile in PROFILES)
        taste = TASTE_SHARES[int(goods)]
        for other in earlier:
            fit = self._route_fit(other, np.array([self._destination(other)]))[:, 0]
            taste = shares(taste * (fit + UNEXPLAINED))
        destination = self._destination_prior(trip, earlier) if trip.exit is None else terminals == trip.exit
        origin_node = self._graph.terminal_node[self._origin(trip)]
        elsewhere = self._graph.terminal_node != origin_node
        joint = taste[:, None] * (destination + UNEXPLAINED**2) * elsewhere * self._route_fit(trip, terminals)
        last_link = self._routes.first_link[:, self._graph.terminal_node, origin_node] ^ 1
        return shares(np.bincount(last_link.ravel(), joint.ravel(), len(self._graph.km)))

    def _route_fit(self, trip: Sighting, terminals: Ints) -> Floats:
        """[taste, terminal]: the likelihood of the gantries read, relative to the route that fits them best."""
        origin = self._graph.terminal_node[self._origin(trip)]
        links = np.concatenate([trip.links, trip.links ^ 1])
        through = self._routes.cost[:, origin, self._graph.tail[links]] + self._routes.link_cost[:, links]
        onward = self._cost_to[:, self._graph.head[links, None], terminals]
        on_route = through[:, :, None] + onward < self._cost_to[:, None, origin, terminals] + 1e-9
        right, opposite = (half.sum(axis=1) for half in np.split(on_route, 2, axis=1))
        misread = self._simulator.dirt.opposite_instead + UNEXPLAINED
        log_fit = opposite * np.log(misread) + (len(trip.links) - right - opposite) * np.log(UNEXPLAINED**2)
        fit: Floats = np.exp(log_fit - log_fit.max())
        return fit

    def _destination_prior(self, trip: Sighting, earlier: list[Sighting]) -> Floats:
        """Over terminals, before any gantry is looked at: a mixture over the profiles that the driver may have."""
        origin, rest_day = self._origin(trip), self._calendar[trip.day]
        first_of_day = {other.day: other for other in reversed([*earlier, trip])}
        home = Counter(self._origin(first) for first in reversed(first_of_day.values())).most_common(1)[0][0]
        outward = first_of_day.pop(trip.day)
        prior = np.zeros(len(self._graph.terminal_node))
        for profile, demand in zip(PROFILES, self._simulator.demands, strict=True):
            weight = profile.classes.get(trip.vehicle_class, 0)
            if first_of_day:
                weight *= profile.regular
            else:
                weight *= demand.home[home] * self._newcomers(profile, outward)
                if outward is not trip:
                    weight *= demand.destination[home, origin] * _second_trip(profile, outward, trip, rest_day)
            chances = demand.destination[origin].copy()
            if outward is not trip or origin != home:
                chances *= 1 - profile.homeward
                chances[home] += profile.homeward
            elif profile.loyal[rest_day]:
                chances *= profile.variety
                for first in first_of_day.values():
                    if profile.loyal[self._calendar[first.day]] and self._origin(first) == home:
                        chances[self._destination(first)] += 1
            prior += weight * shares(chances)
        return shares(prior)

    def _newcomers(self, profile: Profile, trip: Sighting) -> float:
        """How many drivers of this profile, never seen before, set out at this time with this medium."""
        rest_day = self._calendar[trip.day]
        count = profile.drivers(self._simulator.trips_per_day) * profile.active[rest_day]
        if profile.regular and trip.vehicle_id is not None:
            for day, rested in self._calendar.items():
                count *= 1 - profile.active[rested] if day < trip.day else 1
        before = ndtr((trip.start_h - profile.delay_h[rest_day] - np.arange(25)) / profile.jitter_h[rest_day])
        density = -np.diff(before) @ shares(profile.hours)
        return float(count * (density + UNEXPLAINED) * (profile.obu if trip.obu else 1 - profile.obu))

    def _origin(self, trip: Sighting) -> int:
        if trip.entry is not None:
            return trip.entry
        near = self._graph.tail[trip.links[0]] if len(trip.links) else self._graph.terminal_node[trip.exit]
        return self._graph.stations + int(self._cost_to[0, near, self._graph.stations :].argmin())

    def _destination(self, trip: Sighting) -> int:
        return trip.exit if trip.exit is not None else int(self._cost_to[0, self._graph.head[trip.links[-1]]].argmin())


def _second_trip(profile: Profile, first: Sighting, second: Sighting, rest_day: bool) -> float:
    """The likelihood of a second trip after such a stay, up to a factor that all profiles share."""
    stay_h, spread = max(second.start_h - first.end_h, 0.01), profile.stay_spread[rest_day]
    deviation = np.log(stay_h / profile.stay_h[rest_day]) / spread
    return float(profile.second_trip * (np.exp(-(deviation**2) / 2) / spread + UNEXPLAINED))
