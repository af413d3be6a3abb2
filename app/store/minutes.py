"""The traffic by minute that "now" is judged by. It is asked for all the time, so only what has changed is fetched."""

from typing import NamedTuple

import numpy as np

from app.store.database import Database

MINUTES = 14 * 24 * 60
LATEST_TRIED = (180, 2 * 24 * 60)  # where nearly all new reads fall

_SINCE = """
    SELECT reads AS stored, removed_reads AS removed, (
        SELECT string_agg(int8send(minute) || int8send(reads) || int8send(points) || int8send(latest), '')
        FROM (SELECT * FROM traffic WHERE minute >= :first ORDER BY minute DESC LIMIT :most) recent
    ) AS packed FROM tally"""


class _Held(NamedTuple):
    stored: int
    removed: int
    rows: np.ndarray  # minute, reads, points and latest, in order


class Minutes:
    def __init__(self, database: Database) -> None:
        self._database, self._held = database, _Held(0, 0, np.zeros((0, 4), np.int64))

    def traffic(self) -> list[np.ndarray]:
        """The arguments of `event_now`. Earlier minutes stand if later ones account for all that the tally gained."""
        held = self._held
        for count in (count for count in LATEST_TRIED if count < len(held.rows)):
            new = self._since(int(held.rows[-count, 0]))
            gained = new.rows[:, 1].sum() - held.rows[-count:, 1].sum()
            if (new.stored - gained, new.removed) == (held.stored, held.removed):
                new = new._replace(rows=np.concatenate([held.rows[:-count], new.rows])[-MINUTES:])
                break
        else:
            new = self._since(0)
        self._held = new
        return list(new.rows.T)

    def _since(self, minute: int) -> _Held:
        [found] = self._database.rows(_SINCE, first=minute, most=MINUTES)
        rows = np.frombuffer(found["packed"] or b"", ">i8").astype(np.int64).reshape(-1, 4)
        return _Held(found["stored"], found["removed"], rows[rows[:, 0].argsort()])
