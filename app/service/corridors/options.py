"""What a user may choose."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.errors import BadInput
from app.tracks.corridors.growth import code_of
from app.tracks.corridors.saved import COARSEST_CELL, FINEST_CELL, FamilySet, Method
from app.tracks.datum import Datum

Step = Literal["reading", "cleaning", "cutting", "clustering"]
Progress = Callable[[Step, float], None]  # the step and the share of all the work that is done; it may raise, to cancel


class FamilyOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vigilance: float = Field(0.94, gt=0, le=1, description="The share of their way that runs of one family share.")
    method: Method = Field("best", description="`paper` is one pass of plain ART1, in the order of the runs.")
    datum: Datum = Field("wgs84", description="Of the tracks and regions. Results are in WGS-84.")


class TrackOptions(FamilyOptions):
    cell: float = Field(0.01, ge=FINEST_CELL, le=COARSEST_CELL, description="The grid's step, in degrees.")
    stay_minutes: float = Field(240, ge=1, le=1e6, description="A stay or silence this long ends a trip.")


class JourneyOptions(FamilyOptions):
    since: str | None = Field(None, description="Of the trip's start.", examples=["2022-02-26T08:00"])
    until: str | None = None
    vehicle_class: str | None = Field(None, pattern=r"^[^\x00]*$")


def starting_set(saved: FamilySet | None, options: FamilyOptions, *ends: object) -> FamilySet:
    """The saved set if it is of these ends and agrees with the options that were given; without one, an empty set."""
    mark = f"{code_of(repr(ends)):x}"
    if saved is None:
        return FamilySet(mark, options.method, options.vigilance, getattr(options, "cell", COARSEST_CELL))
    if saved.ends != mark:
        raise BadInput("the saved families are between other places, or of another source; save these in another file")
    for name in sorted(options.model_fields_set & {"method", "vigilance", "cell"}):
        if getattr(saved, name) != getattr(options, name):
            raise BadInput(f"the saved families have {name} {getattr(saved, name)}; leave it out, or begin a new set")
    return saved
