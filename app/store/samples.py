"""Sampled live predictions, and their totals once their trips have ended."""

import json
from typing import Any

from app.store.database import Database, run

# The truth is what was read: the first gantry after the prediction's last read, and the trip's last one.
_SCORE = """
    WITH ended AS (
        DELETE FROM samples s USING trips t
        WHERE t.owner = s.owner AND t.trip_id = s.trip_id
            AND (t.exited IS NOT NULL OR t.last_seen < at_micros(:now - :silence))
        RETURNING s.*, t.gantries, t.times
    ), judged AS (
        SELECT ended.*, following.code AS true_next, following.time,
            (SELECT code FROM points WHERE id = gantries[cardinality(gantries)]) AS true_last
        FROM ended LEFT JOIN LATERAL (
            SELECT code, time FROM unnest(gantries, times) passed (point, time) JOIN points ON id = point
            WHERE time > seen ORDER BY time LIMIT 1
        ) following ON true
        WHERE cardinality(gantries) > 0
    )
    INSERT INTO accuracy AS old
    SELECT CAST(as_of AT TIME ZONE :zone AS date), version, count(*),
        count(*) FILTER (WHERE next IS NOT DISTINCT FROM true_next),
        count(*) FILTER (WHERE exits[1] = true_last), count(*) FILTER (WHERE true_last = ANY(exits)), sum(confidence),
        count(*) FILTER (WHERE next = true_next),
        count(*) FILTER (WHERE next = true_next AND abs(micros(eta) - time) <= 30e6)
    FROM judged GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (day, version) DO UPDATE SET {sums};
    DELETE FROM samples WHERE as_of < at_micros(:now) - interval '7 days'  -- their derived ids have changed
"""
_TOTALS = ("predictions", "next_top1", "exit_top1", "exit_top3", "confidence", "timed", "eta_within_30s")


class Samples:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, minute: int) -> bool:
        """True for the one process that is to sample this minute of event time."""
        sql = "UPDATE sampled SET minute = :minute WHERE minute < :minute RETURNING true"
        return bool(self._database.value(sql, minute=minute))

    def add(self, samples: list[dict[str, Any]]) -> None:
        sql = "INSERT INTO samples SELECT * FROM json_populate_recordset(CAST(NULL AS samples), :rows)"
        self._database.rows(sql, rows=json.dumps(samples))

    def score(self, now: int, silence: int, timezone: str) -> None:
        sums = ", ".join(f"{name} = old.{name} + excluded.{name}" for name in _TOTALS)
        with self._database.transaction() as connection:
            run(connection, _SCORE.format(sums=sums), now=now, silence=silence, zone=timezone)

    def totals(self, limit: int) -> list[dict[str, Any]]:
        return self._database.rows("SELECT * FROM accuracy ORDER BY day DESC, version DESC LIMIT :limit", limit=limit)
