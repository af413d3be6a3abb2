"""Makes a new bulletin for every five minutes of data. Any process may; one at a time does."""

from typing import get_args

import polars as pl

from app.network.network import Network
from app.service.runtime import Runtime
from app.service.travel.boards import Boards, board_of
from app.service.travel.measuring import EXACT_STEPS, measure, stale_steps
from app.service.travel.speeds import load_grid
from app.store.database import Lock, Transaction
from app.travel.bulletin import Fit, bulletin_of
from app.travel.forecast.model import RECENT_STEPS, Method
from app.travel.grid import STEP, rows_of
from app.travel.layout import Layout, lay_out

METHODS: tuple[Method, ...] = get_args(Method)


def last_step(runtime: Runtime) -> int | None:
    """The latest whole five minutes of reads or of imported speeds."""
    now, imported = runtime.now(), runtime.travel_steps.last_imported()
    return max((step for step in (now and now // STEP - 1, imported) if step is not None), default=None)


def refresh(boards: Boards) -> None:
    """It does little unless time has moved on, or reads have come late, or something was imported."""
    runtime = boards.runtime
    if not runtime.travel_forecasts.describe():
        return
    with runtime.database.holding(Lock.TRAVEL_BULLETIN):
        methods, last = runtime.travel_forecasts.describe(), last_step(runtime)
        if last is None or not (best := boards.stored("best")):
            return
        made_from, network = _made_from(runtime, last), best.fit.network
        exact_from = last + 1 - (EXACT_STEPS if best.bulletin.last != last else 0)
        measure(runtime, network, stale := stale_steps(runtime, network, last - RECENT_STEPS + 1, last, exact_from))
        for method in filter(methods.__contains__, METHODS):
            if (stale or methods[method]["made_from"] != made_from) and (board := boards.stored(method)):
                with runtime.database.transaction() as connection:
                    publish(runtime, connection, method, board.fit, last)


def publish(runtime: Runtime, connection: Transaction, method: Method, fit: Fit, last: int) -> None:
    """The caller holds the lock for bulletins."""
    made_from, (layout, together) = _made_from(runtime, last), layout_of(runtime, fit.network)
    series = pl.concat([known := fit.model.series, together.filter(rows_of(together, known) < 0)])
    recent = load_grid(runtime, fit.spans, series, last - RECENT_STEPS + 1, last)
    bulletin = bulletin_of(fit.model, layout, recent, fit.jams_seen)
    jams = board_of(runtime, fit, bulletin).jams()
    runtime.travel_forecasts.put_bulletin(connection, method, made_from, bulletin.to_bytes(), jams.to_bytes())


def layout_of(runtime: Runtime, network: Network) -> tuple[Layout, pl.DataFrame]:
    """With the series of all classes together, for each of its segments that has one."""
    together = runtime.travel_steps.series().filter(pl.col("vehicle_class").is_null())
    layout = lay_out(network, runtime.registry.load(), runtime.travel_steps.imported_segments())
    on_it = [pair in layout.segments for pair in together[:, :2].iter_rows()]
    return layout, together.filter(pl.Series(on_it, dtype=pl.Boolean))


def _made_from(runtime: Runtime, last: int) -> str:
    inputs = runtime.travel_forecasts.inputs()
    return f"{last} {inputs['imported']} {inputs['registry']}"
