"""What a user does on any page, and a noon on the highway for them to look at."""

import sys
from datetime import timedelta
from pathlib import Path

from playwright.sync_api import expect

from app.service.alerts.desk import Remark
from app.service.alerts.orders import list_vehicle
from tests.highway import NOON, between, feed, ordinary
from tests.roads import drive

GANTRYCAST = str(Path(sys.executable).with_name("gantrycast"))
PAGES = ["live", "vehicles", "alerts", "outlook", "travel", "journeys", "families", "tracks", "audit", "models", "feed"]
TABS = [f"audit?tab={tab}" for tab in ("watch", "exempt", "closures", "log")]
GO = """async (link) => {
    (await import("./dashboard/core/router.js")).go(link);
    await new Promise((drawn) => setTimeout(drawn));
}"""


def sign_in(page, key):
    offer_key(page, key)
    expect(page.locator("nav")).to_be_visible()
    return page


def offer_key(page, key):
    page.locator("[name=key]").fill(key)
    page.keyboard.press("Enter")


def go(page, route):
    """Returns once all of the page has loaded."""
    page.evaluate(GO, f"#/{route}")
    expect(page.locator(f"main.page-{route.partition('?')[0]}")).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    return page.locator("main")


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def scene(page, expression):
    """Evaluates an expression of the `scene` that the map draws."""
    return page.locator("road-map").evaluate(f"({{scene}}) => {expression}")


def click_map(page, *ids):
    """On this point, or halfway between these two."""
    places = """(map, ids) => new Promise(requestAnimationFrame).then(() =>
        ids.map((id) => map.place(map.scene.network.point(id))))"""
    x, y = (sum(along) / len(ids) for along in zip(*page.locator("road-map").evaluate(places, ids), strict=True))
    page.locator("canvas").click(position={"x": x, "y": y})


def downloaded(page, button):
    with page.expect_download() as saved:
        page.locator("main button", has_text=button).click()
    return saved.value.path().read_text("utf-8-sig")


def busy_noon(runtime):
    start = NOON - timedelta(hours=1)
    feed(runtime, between(ordinary(start, 1), start, NOON))


def watched_trip(runtime, vehicle, minutes_ago=10, note=None, **fields):
    """A vehicle that is past B, and raises an alert."""
    list_vehicle(runtime, "watch", vehicle, Remark(note=note), "test")
    feed(runtime, drive(">S A B", NOON - timedelta(minutes=minutes_ago), vehicle_id=vehicle, **fields))
