import re
from datetime import timedelta

from playwright.sync_api import expect

from app.feed.mapping import Mapping
from app.service.files import import_network
from app.service.travel.speeds import import_speeds
from tests.dashboard.browsing import click_map, go, scene
from tests.roads import MONDAY

PLACES = {"A": (0, 0), "B": (1, 0), "C": (2, 1), "D": (2, -1), "E": (3, 0), "F": (4, 0)}
KM = {"AB": 10, "BC": 10, "CE": 10, "BD": 12, "DE": 12, "EF": 15}
STEPS = 2 * 288 + 96  # until 08:00 on Wednesday


def load_fork(runtime, folder):
    """The short way through C has been jammed for an hour, and nothing is known of E to F."""

    def write(name, *lines):
        (folder / name).write_text("\n".join(lines))
        return folder / name

    def speed(pair, step, usual):
        return 15 if pair == "BC" and step >= STEPS - 12 else usual

    gantries = (f"{code},<b>{code}</b> Hill,{117 + x / 20},{32 + y / 20}" for code, (x, y) in PLACES.items())
    segments = (f"{a},{b},{1000 * km}" for (a, b), km in KM.items())
    speeds = (
        f"{MONDAY + timedelta(minutes=5 * step)},{pair[0]},{pair[1]},{name},{speed(pair, step, usual)},50"
        for step in range(STEPS)
        for pair in KM.keys() - {"EF"}
        for name, usual in (("car", 120), ("lorry", 60))
    )
    files = [write("g.csv", "point_id,name,lon,lat", *gantries), write("s.csv", "from_id,to_id,length_m", *segments)]
    import_network(runtime, files, Mapping())
    import_speeds(runtime, [write("v.csv", "time,from_id,to_id,vehicle_class,speed_kmh,volume", *speeds)], Mapping())


def test_a_controller_sees_a_jam_finds_a_way_round_it_and_is_told_when_there_is_none(runtime, dashboard, tmp_path):
    load_fork(runtime, tmp_path)
    page = dashboard("travel", role="viewer")
    expect(page.locator(".delays tbody tr")).to_have_text([re.compile("^<b>B</b> Hill → <b>C</b> Hill")])
    tones = dict(scene(page, "scene.network.segments.map((one) => [one.from_id + one.to_id, scene.road(one)?.tone])"))
    assert (tones["AB"], tones["EF"]) == ("good", None) and tones["BC"] in ("bad", "jam")
    click_map(page, "E", "F")
    expect(page.locator(".segment")).to_contain_text("1 of these segments have no data")
    page.keyboard.press("Escape")

    page.get_by_label("Class").select_option("lorry")
    page.locator("[data-pick=from]").click()
    for point, awaited in (("A", "start from"), ("E", "go to")):
        expect(page.locator(".hint")).to_contain_text(awaited)
        click_map(page, point)
    fastest = page.locator(".routes tbody tr").first
    expect(fastest).to_contain_text(re.compile("^Fastest34 min.*08:3434.0 km"))
    assert scene(page, "scene.paths.at(-1).points.map((point) => point.id).join('')") == "ABDE"
    page.get_by_label("Departure").fill("2023-03-07T12:00")
    expect(fastest).to_contain_text(re.compile("^Fastest30 min.*12:3030.0 km"))
    page.get_by_role("link", name="Alternative 1").click()
    expect(page.locator(".legs")).to_contain_text("D</b> Hill")

    page.locator("[data-pick=closed]").click()
    expect(page.locator(".hint")).to_be_visible()
    click_map(page, "B", "C")
    expect(fastest).to_contain_text("34.0 km")
    click_map(page, "D", "E")
    page.reload()
    expect(page.locator(".routes")).to_contain_text("every route from A to E takes something that is closed")
    expect(page.get_by_label("Class")).to_have_value("lorry")
    page.get_by_title("Reopen").first.click()
    expect(fastest).to_contain_text("30.0 km")

    page.get_by_role("button", name="中文").click()
    for text, said in (("Nowhere", "没有编号或名称为 'Nowhere' 的"), ("Hill", "对应 6 个地点"), ("f</b>", "没有数据")):
        page.get_by_label("终点").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".routes")).to_contain_text(said)
    expect(go(page, "travel?from=E&to=A")).to_contain_text("从 E 至 A 没有已知道路")
    expect(go(page, "travel?from=A&to=F&method=paper&remove=4")).to_contain_text("剔除五级中最慢的 4 级后无路可走")
