import pytest

from app.tracks.matching.matcher import Matcher
from tests.cli.conftest import objects, run  # noqa: F401
from tests.tracks.matching.town import graph_of, streets


@pytest.fixture(scope="session")
def town():
    return graph_of(streets())


@pytest.fixture(scope="session")
def plain(town):
    return Matcher(town)
