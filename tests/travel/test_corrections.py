from datetime import timedelta

import pytest

from app.feed.mapping import Mapping
from app.service.files import import_network
from app.service.travel.desk import Desk
from app.service.travel.fitting import fit_due
from app.service.travel.routes import find_routes
from app.service.travel.speeds import import_speeds
from app.service.travel.views import RouteQuery
from tests.roads import MONDAY


def test_corrected_speeds_are_fitted_again_and_an_endless_volume_stops_no_fit(runtime, tmp_path):
    (lengths := tmp_path / "segments.csv").write_text("from_id,to_id,length_m\nA,B,5000")
    import_network(runtime, [lengths], Mapping())
    query = RouteQuery(origin="A", destination="B", departure=(MONDAY + timedelta(hours=32)).isoformat())
    for speed in (10, 100):
        rows = [f"{MONDAY + timedelta(minutes=5 * step)},A,B,{speed},{step or 'inf'}" for step in range(288)]
        (path := tmp_path / "speeds.csv").write_text("\n".join(["time,from_id,to_id,speed_kmh,volume", *rows]))
        import_speeds(runtime, [path], Mapping())
        fit_due(runtime)
        assert find_routes(Desk(runtime), query, 0)["routes"][0]["seconds"] == pytest.approx(18_000 / speed, rel=0.01)
