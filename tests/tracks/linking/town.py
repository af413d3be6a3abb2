"""Vehicles that drive about a grid of streets, each at its own changing pace."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

START = datetime(2024, 5, 13, 8, tzinfo=UTC).timestamp()
BLOCK_M, METRES = 400, 111_195


def street_route(rng, blocks=14):
    turns = rng.choice([0, 1], blocks) + rng.integers(4)
    steps = np.column_stack([np.cos(turns * np.pi / 2), np.sin(turns * np.pi / 2)]).round()
    return BLOCK_M * (rng.integers(-4, 5, 2) + np.vstack([[0, 0], steps.cumsum(axis=0)]))


def drive(name, route, rng, start=0.0, centre=(117.2, 31.8)):
    arrivals = np.append(0, (BLOCK_M / rng.uniform(4, 18, len(route) - 1)).cumsum())
    seconds = np.arange(0, arrivals[-1], 5)
    east, north = (np.interp(seconds, arrivals, axis) / METRES for axis in route.T)
    time = pl.from_epoch(pl.Series(((START + start + seconds) * 1e6).astype(np.int64)), "us")
    lon, lat = centre[0] + east / np.cos(np.radians(centre[1])), centre[1] + north
    return pl.DataFrame({"track_id": name, "time": time.dt.replace_time_zone("UTC"), "lon": lon, "lat": lat})


def fleet(count, seed, centre=(117.2, 31.8)):
    """Each route is driven by two vehicles that start together."""
    rng = np.random.default_rng(seed)
    routes = [street_route(rng) for _ in range(count // 2)]
    return pl.concat(drive(f"v{at}", routes[at // 2], rng, 100 * (at // 2), centre) for at in range(count))


def seen(points, prefix, seed, every=3, late=0):
    """As a poor device records them, with a stray point in each track."""
    rng = np.random.default_rng(seed)
    place = pl.int_range(pl.len()).over("track_id")
    points = points.filter(place % every == seed % every)
    east, north = (rng.normal(0, 20, (2, len(points))) + rng.normal(0, 40, (2, 1))) / METRES
    return points.with_columns(
        pl.col("time") + pl.duration(seconds=late),
        pl.col("lon") + east + 0.07 * (place == 5),
        pl.col("lat") + north,
        track_id=prefix + pl.col("track_id"),
    )
