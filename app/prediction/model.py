"""What a rebuild learns, and its stored form: an npz archive of arrays and one JSON document. Never a pickle."""

import io
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from app.network.network import Network, Segment
from app.prediction.calendar import Calendar
from app.prediction.states import States

FORMAT = 1
PRIOR_WEIGHT = 0.5  # in trips: what is known of a vehicle besides its own trips


class Bands(msgspec.Struct):
    of_slot: list[int]
    names: list[str]


class Classes(msgspec.Struct):
    names: list[str]
    priors: dict[str, list[float]]  # by "", by toll class and a tab, and by toll class, a tab and the first node
    vehicles: np.ndarray  # sorted keys; the three arrays below follow them
    memberships: np.ndarray
    trips: np.ndarray
    latest: np.ndarray  # the start of the vehicle's last trip that the model has seen

    def membership(self, vehicle_id: str | None, toll_class: str | None, origin: int | None, started: int) -> Any:
        """The probability of each class. A trip that the model has seen, or an older one, gets the prior alone."""
        priors, group = self.priors, f"{toll_class or ''}\t"
        prior = np.array(priors.get(f"{group}{origin}") or priors.get(group) or priors[""])
        if vehicle_id is not None:
            key = np.uint64(vehicle_key(vehicle_id))
            at = self.vehicles.searchsorted(key)
            if at < len(self.vehicles) and self.vehicles[at] == key and self.latest[at] < started:
                own = self.memberships[at].astype(np.float64)
                return blend(own / own.sum(), int(self.trips[at]), prior)
        return prior


class Model(msgspec.Struct):
    network: Network
    calendar: Calendar
    approaches: list[Segment]  # from an entry elsewhere to the first gantry
    stations: dict[int, int]  # the exit station after a last gantry, where most trips that end there use one
    states: States
    classes: Classes
    bands: Bands
    single: np.ndarray  # a probability for each of the states' ways
    paper: np.ndarray  # the same for each band and class
    best: str = "paper"
    format: int = FORMAT

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {}

        def set_aside(array: np.ndarray) -> str:
            arrays[name := f"array{len(arrays)}"] = array
            return name

        document = np.frombuffer(msgspec.json.encode(self, enc_hook=set_aside), np.uint8)
        np.savez(archive := io.BytesIO(), document=document, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return msgspec.json.decode(archive["document"].tobytes(), type=cls, dec_hook=lambda _, name: archive[name])


def vehicle_key(vehicle_id: str) -> int:
    return xxh3_64_intdigest(vehicle_id.encode())


def blend(own: Any, trips: Any, prior: Any) -> Any:
    return (trips * own + PRIOR_WEIGHT * prior) / (trips + PRIOR_WEIGHT)
