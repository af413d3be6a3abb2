"""How one site's records differ from the formats that are known out of the box."""

from pydantic import BaseModel, ConfigDict


class Mapping(BaseModel):
    """One `[feeds.NAME]` table of the settings file."""

    model_config = ConfigDict(extra="forbid", frozen=True)
