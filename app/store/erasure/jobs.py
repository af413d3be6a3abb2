"""Takes a vehicle out of the jobs on tracks."""

from sqlalchemy import Connection

from app.store.database import run
from app.store.erasure.reads import Traces
from app.store.erasure.search import rough_pattern
from app.store.jobs import OPEN, REBUILD, SWEEP
from app.trips.mentions import is_distinctive

# An input may be packed, or have a plate in any column, and a running job may have read the vehicle's trips.
_STOP = f"""UPDATE jobs SET state = 'failed', finished = now(), error = :error
            WHERE kind NOT IN ('{REBUILD}', 'roads') AND {OPEN} AND (kind <> 'trip_corridors' OR state = 'running')"""
_STOPPED = "a vehicle was erased, which removes the input of every unfinished job: send it again without that vehicle"
_SUSPECT = f"""
    SELECT job, line FROM (
        SELECT job, lines FROM job_mentions UNION ALL SELECT id, error FROM jobs WHERE kind <> '{REBUILD}'
    ) texts, string_to_table(lines, E'\\n') line
    WHERE starts_with(line, :plate) OR line ~ :pattern OR line = ANY(CAST(:trips AS text[]))"""


def erase_jobs(connection: Connection, traces: Traces) -> int:
    """Says how many jobs were stopped, or went whole since their result or error names it."""
    vehicle, trips = traces.vehicle, [*traces.vehicle.aliases]

    def names_it(line: str) -> bool:
        return vehicle.has_id(line) or line in trips or (is_distinctive(vehicle.plate) and vehicle.redact(line) != line)

    stopped = run(connection, _STOP, error=_STOPPED).rowcount
    suspects = run(connection, _SUSPECT, plate=vehicle.plate, pattern=rough_pattern(vehicle), trips=trips)
    naming = {row.job for row in suspects if names_it(row.line)}
    run(connection, f"DELETE FROM jobs WHERE id = ANY(CAST(:jobs AS bigint[])); {SWEEP}", jobs=[*naming])
    return stopped + len(naming)
