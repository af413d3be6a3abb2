import httpx
import pytest
from playwright.sync_api import expect

from app.api.access import Unauthorized
from app.api.sign_in import Tickets
from app.service.keys import create_key, revoke_key
from app.service.runtime import open_runtime
from tests.dashboard.browsing import PAGES, TABS, busy_noon, go, offer_key, sign_in, watched_trip
from tests.highway import alerts


def test_a_key_is_asked_for_kept_only_as_long_as_asked_and_dropped_once_revoked(runtime, serve, visit):
    url, viewer = serve(), create_key(runtime, "viewer")
    page = visit(f"{url}/#/feed")
    for key, why in (("gc_wrong", "unknown"), (create_key(runtime, "feeder")["key"], "feeder"), ("密钥", "unknown")):
        offer_key(page, key)
        expect(page.get_by_role("alert")).to_contain_text(why)
    expect(sign_in(page, viewer["key"]).locator("main.page-feed")).to_be_visible()
    assert page.evaluate("[sessionStorage.length, localStorage.length]") == [1, 0]
    page.get_by_title("Menu").click()
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Stay signed in").check()
    sign_in(page, viewer["key"])
    assert page.evaluate("[sessionStorage.length, localStorage.length]") == [0, 1]
    page.reload()
    expect(page.locator("nav")).to_be_visible()
    revoke_key(runtime, viewer["id"])
    expect(page.locator(".problem")).to_contain_text("revoked")
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.highway
def test_a_viewer_is_offered_and_asks_for_nothing_that_needs_an_operator(runtime, dashboard):
    busy_noon(runtime)
    watched_trip(runtime, "V1")
    page, [alert], refused, buttons = dashboard(role="viewer"), alerts(runtime), [], set()
    page.on("response", lambda answer: answer.ok or refused.append(answer.url))
    for route in [*PAGES, *TABS, "vehicles?q=V1", f"alerts?id={alert['id']}"]:
        buttons.update(go(page, route).locator("button:not(.map button)").all_inner_texts())
    page.keyboard.press("c")
    go(page, "audit")
    assert buttons == {"Refresh", "Export CSV", "Find families", "Find trips that moved with it"}
    assert refused == []
    expect(page.get_by_role("link", name="Access log")).to_have_count(0)


@pytest.mark.highway
def test_it_works_under_a_prefix(settings, serve, visit, cleanup):
    runtime = cleanup.enter_context(open_runtime(settings.model_copy(update={"path_prefix": "/etc/v2"})))
    busy_noon(runtime)
    url, asked = f"{serve(runtime)}/etc/v2", []
    page = visit(f"{url}#/alerts")
    page.on("request", lambda one: asked.append(one.url))
    page.reload()
    expect(sign_in(page, create_key(runtime, "viewer")["key"]).locator(".queue")).to_contain_text("No open alerts")
    watched_trip(runtime, "V1")
    expect(page.locator(".queue .row")).to_contain_text("V1")
    assert asked and all(one.startswith(f"{url}/") for one in asked)


def test_the_files_are_open_under_a_strict_policy_and_serve_takes_no_tickets(serve):
    with httpx.Client(base_url=serve(), trust_env=False) as client:
        for path in ("/", "/dashboard/main.js", "/dashboard/index.html"):
            policy = client.get(path).raise_for_status().headers["content-security-policy"]
            assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "*" not in policy
        assert client.get("/dashboard/none.js").json()["error"]["code"] == "not_found"
        assert client.post("/sign-in", json={"ticket": ""}).status_code == 404


def test_a_ticket_works_once_and_only_in_time():
    tickets, expired = Tickets("key"), Tickets("key", seconds=0)
    ticket = tickets.issue()
    assert tickets.redeem(ticket) == "key"
    for office, refused in ((tickets, ticket), (tickets, "other"), (expired, expired.issue())):
        with pytest.raises(Unauthorized):
            office.redeem(refused)
