import csv
import re
from datetime import timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from app.feed.mapping import Mapping
from app.service.files import import_network
from tests.dashboard.browsing import PAGES, TABS, busy_noon, click_map, downloaded, go, scene, search, watched_trip
from tests.highway import NOON, ROAD, alerts, feed
from tests.roads import drive, take

MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'


def test_before_any_data_every_page_says_what_is_missing(dashboard):
    page = dashboard()
    expect(page.locator(".banner")).to_contain_text("No records are stored yet")
    for route in PAGES + TABS:
        main = go(page, route)
        assert main.locator(".failed").count() == 0
        assert main.locator(".empty").count() or route == "audit?tab=log"
    expect(go(page, "outlook")).to_contain_text("There is no model yet")
    expect(go(page, "travel")).to_contain_text("gantrycast travel import")
    expect(go(page, "tracks?job=7")).to_contain_text(re.compile(r"maps add.*pip install '\.\[gps\]'.*no such job"))
    expect(go(page, "vehicles?q=nobody")).to_contain_text("Nothing was found for “nobody”")
    expect(go(page, "alerts?id=V0")).to_contain_text("It was not found")


@pytest.mark.highway
def test_a_network_without_coordinates_is_a_schematic_whose_carriageways_can_be_told_apart(runtime, dashboard):
    busy_noon(runtime)
    page = dashboard("live")
    expect(page.locator(".map .legend")).to_contain_text("Schematic")
    expect(page.locator(".figure", has_text="Vehicles in transit")).to_contain_text(re.compile(r"4\d"))
    tones = scene(page, "scene.network.segments.map((one) => [one.from_id + one.to_id, scene.road(one)?.tone])")
    assert (dict(tones)["AB"], dict(tones)["ba"]) == ("good", None)
    colours = (
        "(canvas) => new Set(new Uint32Array(canvas.getContext('2d').getImageData(0, 0, 2000, 2000).data.buffer)).size"
    )
    assert page.locator("canvas").evaluate(colours) > 10

    for gantry in ("b", "B"):
        go(page, "live")
        click_map(page, gantry)
        expect(page.locator(".gantry h2")).to_have_text(gantry)
    fork = page.locator(".part", has_text="Where vehicles go next")
    expect(fork.locator("thead").first).to_contain_text("CP")
    expect(fork.locator("tbody tr").first).to_contain_text("All87%13%")
    page.get_by_role("link", name="15 min").click()
    expect(page.locator(".gantry .scroll tbody tr").first).to_be_visible()


@pytest.mark.highway
def test_a_trip_shows_its_inferred_gantry_its_prediction_and_earlier_trips_in_the_services_zone(runtime, dashboard):
    busy_noon(runtime)
    earlier = drive(">S A B P Q R <Y", NOON - timedelta(hours=5), vehicle_id="皖A12345_0")
    feed(
        runtime, earlier + drive(">S A B C - E", NOON - timedelta(minutes=26), vehicle_id="皖A12345_0", trip_id="a/b?#")
    )
    page = dashboard()
    for text in ("皖A12345", "a/b?#"):
        go(page, "feed")
        search(page, text)
        expect(page.locator(".timeline li")).to_have_text(
            ["11:34SEntry", "11:39A", "11:44B", "11:49C", "≈11:54DInferred", "11:59E"]
        )
        expect(page.locator(".prediction tbody tr").first).to_contain_text(re.compile("^X.*%12:19"))
    assert scene(page, "scene.marks.filter((mark) => mark.shape === 'ring').map((mark) => mark.point.id)") == ["D"]
    page.locator(".history").get_by_role("link", name="07:00").click()
    page.reload()
    expect(page.locator(".timeline li").last).to_have_text("07:30YExit")
    expect(page.locator(".prediction")).to_have_count(0)


@pytest.mark.highway
def test_the_queue_is_worked_through_by_keyboard_and_a_slip_can_be_taken_back(runtime, dashboard):
    busy_noon(runtime)
    for minutes, vehicle in enumerate(("V1", "V2", "V3"), 10):
        watched_trip(runtime, vehicle, minutes)
    page = dashboard("alerts")
    rows, detail = page.locator(".queue .row"), page.locator(".detail")
    expect(page).to_have_title(re.compile(r"^\(3\)"))
    page.keyboard.press("j")
    expect(detail).to_contain_text("V1")
    assert scene(page, "scene.paths.map((path) => path.points.at(-1).id)") == ["A", "B"]
    page.keyboard.press("n")
    page.keyboard.type("a dead card")  # its letters are no shortcuts here
    page.keyboard.press("Escape")
    page.keyboard.press("c")
    expect(detail).to_contain_text("V2")
    page.keyboard.press("d")
    expect(rows).to_have_count(1)
    page.locator(".toast", has_text="Dismissed").get_by_role("button", name="Reopen").click()
    expect(rows).to_have_count(2)
    notes = {one["vehicle_id"]: [(note["handling"], note["note"]) for note in one["notes"]] for one in alerts(runtime)}
    assert notes == {
        "V1": [("confirmed", "a dead card")],
        "V2": [("dismissed", None), ("acknowledged", None)],
        "V3": [],
    }

    page.get_by_role("link", name="All", exact=True).click()
    page.get_by_label("State").select_option("confirmed")
    expect(rows).to_have_text([re.compile("V1")])
    assert [row["vehicle_id"] for row in csv.DictReader(downloaded(page, "Export CSV").splitlines())] == ["V1"]


@pytest.mark.highway
def test_lists_and_closures_are_changed_from_the_page_and_the_log_says_by_whom(runtime, dashboard):
    page = dashboard("audit?tab=watch")
    page.get_by_label("Plate", exact=True).fill("皖A12345")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator("main")).to_contain_text("The list is empty")

    go(page, "audit?tab=closures")
    page.get_by_label("From").fill("2023-03-08T22:00")
    page.get_by_label("Until").fill("2023-03-09T05:00")
    for gantries, outcome in (("C, Nowhere", "“Nowhere” is not"), ("C，D", "2023-03-09 05:00")):
        page.get_by_label("Gantries").fill(gantries)
        page.keyboard.press("Enter")
        expect(page.locator("#app")).to_contain_text(outcome)
    assert [closure["gantries"] for closure in runtime.orders.closures()] == [["C", "D"]]
    expect(go(page, "audit?tab=log&kind=change").locator("tbody tr")).to_contain_text(
        ["LiAdded a closure", "LiRemoved from the watch list皖A12345", "LiAdded to the watch list皖A12345"]
    )


@pytest.mark.highway
def test_markup_from_the_feed_is_only_ever_text(runtime, dashboard, tmp_path):
    with (tmp_path / "names.csv").open("w") as names:
        csv.writer(names).writerows([["point_id", "name"], ["B", MARKUP]])
    import_network(runtime, [tmp_path / "names.csv"], Mapping())
    busy_noon(runtime)
    watched_trip(runtime, MARKUP, note=MARKUP, trip_id=MARKUP, vehicle_class=MARKUP, tag_id=MARKUP)
    take(runtime, [{"trip_id": MARKUP, "point_id": "A", "time": MARKUP}])
    page, [alert] = dashboard(), alerts(runtime)
    routes = ["live", "live?gantry=B", f"vehicles?q={quote(MARKUP)}", f"alerts?id={alert['id']}", "outlook"]
    for route in [*routes, "audit?tab=watch", "audit?tab=log", "feed"]:
        expect(go(page, route)).to_contain_text(MARKUP[:20])
        assert page.locator("img[src=x]").count() == 0


@pytest.mark.highway
def test_the_families_of_stored_trips_need_no_coordinates_and_can_be_downloaded(runtime, dashboard):
    round_about = (drive(">S A B P Q R U V E F G H <X", NOON - timedelta(hours=5, minutes=n)) for n in range(300))
    take(runtime, [read for trip in round_about for read in trip])
    page = dashboard("families?to=Nowhere", role="viewer")
    page.locator("[data-pick=from]").click()
    expect(page.locator(".hint")).to_be_visible()
    click_map(page, "S")
    for destination, said in (("Nowhere", "has the id or name 'Nowhere'"), ("X", "Family 2")):
        page.get_by_label("To", exact=True).fill(destination)
        page.get_by_role("button", name="Find families").click()
        expect(page.locator(".outcome")).to_contain_text(said)
    expect(page.locator(".few tbody tr")).to_contain_text(["Family 189%2,40045 min", "Family 211%3001 h 0 min"])
    page.get_by_role("link", name="Family 2").click()
    expect(page.locator(".chain")).to_have_text("ABPQRUVEFGH")
    assert scene(page, "scene.paths.at(-1).points.map((point) => point.id).join('')") == "SABPQRUVEFGHX"
    rows = csv.DictReader(downloaded(page, "CSV").splitlines())
    assert [row["runs"] for row in rows if row["vehicle_class"] == "all"] == ["2400", "300"]


@pytest.mark.highway
def test_from_an_alert_an_auditor_asks_which_trips_moved_with_its_trip(runtime, dashboard):
    start = NOON - timedelta(hours=1)
    watched = drive(ROAD, start, vehicle_id="皖A12345_0")
    feed(runtime, watched[:3] + watched[7:], drive(ROAD, start + timedelta(seconds=2), vehicle_id="皖B54321_1"))
    [alert] = alerts(runtime, vehicle="皖A12345")
    page = dashboard(f"alerts?id={alert['id']}", role="viewer")
    page.get_by_role("button", name="Find trips that moved with it").click()
    expect(page.locator(".companions tbody tr")).to_have_text([re.compile(r"皖B54321.*%6 / 62")])
    page.locator(".companions a").click()
    expect(page.locator(".trip h2")).to_contain_text("皖B54321")
