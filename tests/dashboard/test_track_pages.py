import json
import re
from datetime import timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from app import extras
from app.feed.mapping import Mapping
from app.service.files import import_network
from app.service.tracks import answerer, work
from app.service.tracks.queue import run_next_track_job
from app.service.tracks.tasks import RoadsTask
from app.simulation.planted_routes import Scene, plant_routes
from tests.dashboard.browsing import downloaded, go, scene
from tests.roads import MONDAY, drive, take

pytest.importorskip("shapely")
PAINTED = """(map, [place, tone]) => new Promise((later) => setTimeout(later, 50)).then(() => {
    const [x, y] = map.place(map.scene.network.project(place));
    const pixel = map.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3);
    return getComputedStyle(map).getPropertyValue(`--${tone}`) === `#${[...pixel].map((n) => n.toString(16)).join("")}`;
})"""


@pytest.fixture(autouse=True)
def always_jobs(monkeypatch):
    """They run in this process, which spares the tests the start of another."""
    monkeypatch.setattr(answerer, "SMALL_BYTES", 0)


def store_road(runtime, name, lon, lat, edges):
    """One way, eastwards, in edges of a tenth of a degree."""
    rows = (f'{n},{n},{n + 1},"LINESTRING ({lon + n / 10} {lat}, {lon + (n + 1) / 10} {lat})"' for n in range(edges))
    body = "\n".join(["edge_id,source,target,geometry", *rows]).encode()
    work.perform(runtime, RoadsTask(map=name), body, lambda *_: None)


def choose(page, field, name, text):
    page.locator(f"#field-{field}").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def run_job(page, runtime, button):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator(".outcome")).to_contain_text("no gantrycast nightly process is running")
    assert run_next_track_job(runtime)


def test_an_auditor_finds_the_gantry_that_a_lorry_passed_without_a_charge(runtime, dashboard, tmp_path, monkeypatch):
    gantries = "".join(f"{code},{117.05 + at / 10},32\n" for at, code in enumerate("ABC"))
    (tmp_path / "gantries.csv").write_text(f"point_id,lon,lat\n{gantries}")
    import_network(runtime, [tmp_path / "gantries.csv"], Mapping())
    store_road(runtime, "hill", 117, 32, 3)
    take(runtime, drive("A - C", MONDAY + timedelta(minutes=2.5), vehicle_id="<b>V1"))
    points = (
        f"{name},{MONDAY + timedelta(minutes=n)},{117 + n / 50},{lat}\n"
        for name, lat in (("far", 40), ("<b>V1", 32.0001))
        for n in range(16)
    )
    tracks, page = "track_id,time,lon,lat\n" + "".join(points), dashboard("tracks", role="viewer")
    outcome = page.locator(".outcome")
    choose(page, "file", "notes.csv", "a,b\n1,2\n")
    with monkeypatch.context() as patch:
        patch.setitem(extras.MODULES, "gps", ("absent",))
        page.get_by_role("button", name="Match").click()
        expect(outcome).to_contain_text("run pip install '.[gps]'")
    run_job(page, runtime, "Match")
    expect(outcome).to_contain_text("Failednotes.csv")

    choose(page, "file", "lorries.csv", tracks)
    run_job(page, runtime, "Match")
    expect(outcome.locator("tbody tr")).to_have_text([re.compile("^<b>V1.*%1Matched"), re.compile("^far.*Unmatched")])
    page.get_by_role("link", name="<b>V1").click()
    page.reload()
    expect(outcome.locator("tbody tr")).to_have_text(
        [re.compile(f"^≈00:{said}$") for said in ("02:30A.*%Charged", "07:30B.*%Not charged", "12:30C.*%Charged")]
    )
    assert scene(page, "scene.marks.filter((mark) => mark.shape === 'fault').map((mark) => mark.label)") == ["B 00:07"]
    for place, tone in (([117.11, 32], "accent"), ([117.12, 32.0001], "warn")):
        assert page.locator("road-map").evaluate(PAINTED, [place, tone])
    assert len(json.loads(downloaded(page, "GeoJSON"))["features"]) == 5
    with page.expect_request(re.compile(r"/roads\?box=117\.1")):
        page.locator("road-map").evaluate("(map) => map.zoom(20)")
    expect(go(page, "tracks").locator("tbody tr")).to_contain_text(["Matched 1 · Unmatched 1", "Failed"])


def test_a_planner_draws_one_region_loads_another_and_gets_the_planted_families(runtime, dashboard):
    planted = plant_routes(Scene(km=40, families=3, runs=30), 1)
    store_road(runtime, "plain", 117.9, 31, 6)
    page = dashboard("families?source=tracks")
    page.locator("[data-pick=from_box]").click()
    expect(page.locator(".hint")).to_contain_text("Drag a box")
    corners = """(map, all) => new Promise(requestAnimationFrame).then(() =>
        all.map((one) => map.place(map.scene.network.project(one))))"""
    canvas, box = page.locator("canvas").bounding_box(), [[117.98, 31.02], [118.02, 30.98]]
    for (x, y), press in zip(page.locator("road-map").evaluate(corners, box), ("down", "up"), strict=True):
        page.mouse.move(canvas["x"] + x, canvas["y"] + y)
        getattr(page.mouse, press)()
    expect(page.get_by_label("From")).to_have_value(re.compile(","))
    sides = [float(side) for side in page.get_by_label("From").input_value().split(",")]
    assert sides == pytest.approx([117.98, 30.98, 118.02, 31.02], abs=0.002)

    choose(page, "to-file", "line.json", '{"type": "LineString", "coordinates": [[0, 0], [1, 1]]}')
    expect(page.locator(".toast")).to_contain_text("line.json is not GeoJSON with a polygon")
    border = np.exp(1j * np.linspace(0, 2 * np.pi, 5000)) / 50 + complex(118.42, 31)  # too long for an address
    region = {"type": "Polygon", "coordinates": [np.column_stack([border.real, border.imag]).tolist()]}
    choose(page, "to-file", "county.geojson", "\ufeff" + json.dumps({"type": "Feature", "geometry": region}))
    expect(page.locator(".asked")).to_contain_text("county.geojson")
    choose(page, "file", "runs.csv", planted.points.write_csv())
    page.get_by_role("button", name="Find families").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".outcome")).to_contain_text("Cancelled")
    run_job(page, runtime, "Find families")
    sizes = sorted(np.bincount(planted.families), reverse=True)
    expect(page.locator(".few tbody td:nth-child(3)")).to_have_text(list(map(str, sizes)))
    assert scene(page, "scene.sheets.filter((one) => !one.width).map((one) => one.lines.length)") == [6, *sizes[::-1]]
    expect(page.locator(".outcome .part tbody td:first-child")).to_have_count(2)
    assert len(json.loads(downloaded(page, "↓ GeoJSON"))["features"]) == 3

    go(page, "models?jobs=tracks").get_by_role("link", name="Families 3 · Runs 30").click()
    expect(page.locator(".few tbody tr")).to_have_count(3)
