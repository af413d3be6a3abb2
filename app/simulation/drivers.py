"""Drivers, with the hidden draws that make each one's habit, and the tours that they plan for a day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.simulation.arrays import Floats, draw, quantile_by_row
from app.simulation.codes import plates
from app.simulation.profiles import MOST_JITTER, Demand, Profile
from app.simulation.routes import TASTE_SHARES

HOUR, DAY = 3600, 86400
FAVOURITES = 12  # stick-breaking stops here, with under 1% of the stick left


@dataclass(frozen=True, slots=True)
class Drivers:
    """Drivers of one profile."""

    profile: Profile
    demand: Demand
    traits: pl.DataFrame  # serial, vehicle_id, driver, vehicle_class, goods, obu, taste, pace, home, usual_h
    favourites: Floats  # [driver, favourite]: each as a quantile of the destinations from the driver's home
    loyalty: Floats  # [driver, favourite]: the chance of choosing this favourite or an earlier one


def draw_drivers(rng: np.random.Generator, profile: Profile, demand: Demand, serials: range, stations: int) -> Drivers:
    count, serial = len(serials), np.arange(serials.start, serials.stop)
    home = draw(rng, demand.home, count)
    vehicle_class = np.array(list(profile.classes))[draw(rng, list(profile.classes.values()), count)]
    traits = pl.DataFrame(
        {
            "serial": serial,
            "vehicle_id": plates(serial, vehicle_class, visitor=home >= stations),
            "driver": pl.repeat(profile.kind, count, eager=True),
            "vehicle_class": vehicle_class,
            "goods": np.full(count, profile.goods),
            "obu": rng.random(count) < profile.obu,
            "taste": draw(rng, TASTE_SHARES[int(profile.goods)], count),
            "pace": np.exp(0.075 * rng.standard_normal(count).clip(-2.5, 2.5)),
            "home": home,
            "usual_h": draw(rng, profile.hours, count) + rng.random(count),
        }
    )
    shape = (count, FAVOURITES if profile.regular else 1)
    loyalty = 1 - np.cumprod(rng.random(shape) ** (1 / profile.variety), axis=1)
    loyalty[:, -1] = 1
    return Drivers(profile, demand, traits, rng.random(shape), loyalty)


def plan_tours(rng: np.random.Generator, drivers: Drivers, rest_day: bool) -> pl.DataFrame:
    """The traits of the drivers who travel today, and their plans. Times are seconds after midnight.

    `then_to` is -1 without a second trip. `free_until` is the earliest that tomorrow's tour could start.
    """
    profile, destinations = drivers.profile, drivers.demand.destination
    chosen = np.flatnonzero(rng.random(len(drivers.traits)) < profile.active[rest_day])
    traits, count = drivers.traits[chosen], len(chosen)
    home, usual_h = traits["home"].to_numpy(), traits["usual_h"].to_numpy()

    level = rng.random(count)
    if profile.loyal[rest_day]:
        level = drivers.favourites[chosen, (drivers.loyalty[chosen] > level[:, None]).argmax(axis=1)]
    destination = quantile_by_row(destinations, home, level)
    onward = quantile_by_row(destinations, destination, rng.random(count))
    then_to = np.where(rng.random(count) < profile.homeward, home, onward)

    jitter_h = profile.jitter_h[rest_day] * rng.standard_normal(count).clip(-MOST_JITTER, MOST_JITTER)
    earliest_h = usual_h + np.min(np.array(profile.delay_h) - MOST_JITTER * np.array(profile.jitter_h))
    return traits.with_columns(
        origin=home,
        destination=destination,
        start=(usual_h + profile.delay_h[rest_day] + jitter_h) * HOUR,
        then_to=np.where(rng.random(count) < profile.second_trip, then_to, -1),
        stay=profile.stay_h[rest_day] * rng.lognormal(0, profile.stay_spread[rest_day], count) * HOUR,
        free_until=DAY + np.maximum(earliest_h, 0) * HOUR if profile.regular else np.full(count, np.inf),
    )
