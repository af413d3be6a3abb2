import codecs
import csv
import io
import json
import socket
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice, takewhile

import httpx
import pytest

from app.api import alerts as routes
from app.service import keys
from app.service.alerts import stream
from tests.highway import NOON, ROAD, feed
from tests.roads import drive
from tests.waiting import PATIENCE_SECONDS, eventually
from workers.server import listen, make_server

pytestmark = pytest.mark.highway


def shielded(number, **fields):
    return drive(">S A - - - E", NOON + timedelta(minutes=number), **{"trip_id": f"N{number}"} | fields)


def turned(number):
    return drive(">S A B C c b", NOON + timedelta(minutes=number), trip_id=f"N{number}")


def test_posted_reads_are_in_the_next_page_and_pages_filter(client):
    records = [read for number in range(5) for read in shielded(number, vehicle_id=f"皖A0000{number}_0")]
    client.post("/v1/reads", json=records + turned(5))

    def trips(**query):
        return [one["trip_id"] for one in client.get("/v1/alerts", params=query).json()["alerts"]]

    first = client.get("/v1/alerts?limit=4").json()
    assert [one["trip_id"] for one in first["alerts"]] + trips(cursor=first["next_cursor"]) == [
        f"N{n}" for n in range(5, -1, -1)
    ]
    assert first["last_event_id"] == 6
    assert (trips(kind=["u_turn", "loop"]), trips(vehicle="皖A00002"), trips(severity="high")) == (["N5"], ["N2"], [])
    assert trips(since="2023-03-08T12:28", until="2023-03-08", point="B") == ["N4", "N3"]
    for query in ("cursor=x", "kind=speeding", "since=soon", "vehicle=%00", "since=2023-03-09&until=2023-03-08"):
        assert client.get(f"/v1/alerts?{query}").status_code in (400, 422)


def test_handling_keeps_every_note_with_who_did_it(client, runtime):
    client.post("/v1/reads", json=shielded(0))
    [alert] = client.get("/v1/alerts").json()["alerts"]
    desk = {"Authorization": f"Bearer {keys.create_key(runtime, 'operator', 'desk 2')['key']}"}
    client.post(f"/v1/alerts/{alert['id']}/acknowledge", headers=desk)
    assert len(client.get("/v1/alerts?open=true").json()["alerts"]) == 1
    done = client.post(f"/v1/alerts/{alert['id']}/confirm", json={"note": "Foil", "by": "王芳"}).json()
    assert [(one["handling"], one["by"], one["note"]) for one in done["notes"]] == [
        ("acknowledged", "desk 2", None),
        ("confirmed", "王芳", "Foil"),
    ]
    assert client.get("/v1/alerts?open=true").json()["alerts"] == []
    assert [client.post(f"/v1/alerts/{name}/dismiss").status_code for name in ("V0", "%00")] == [404, 404]


def test_the_export_opens_in_excel_with_ids_whole_and_no_formula(client):
    pass_id = "011301201234567890123420230308120000"
    client.post("/v1/reads", json=shielded(0, trip_id=pass_id, vehicle_id="=cmd|皖"))
    [alert] = client.get("/v1/alerts").json()["alerts"]
    client.post(f"/v1/alerts/{alert['id']}/dismiss", json={"note": ' @SUM(1),"2"\n=3', "by": "-王"})
    body = client.get("/v1/alerts/export").content
    [row] = csv.DictReader(io.StringIO(body.decode("utf-8-sig"), newline=""))
    assert body.startswith(codecs.BOM_UTF8)
    assert [row[name] for name in ("trip_id", "vehicle_id", "note", "by")] == [
        pass_id + "\t",
        "'=cmd|皖",
        '\' @SUM(1),"2"\n=3',
        "'-王",
    ]


def test_lists_and_closures_are_added_shown_and_removed(client):
    client.put("/v1/lists/watch/皖A12345", json={"note": "Stolen"})
    assert [(one["vehicle_id"], one["note"]) for one in client.get("/v1/lists/watch").json()] == [
        ("皖A12345", "Stolen")
    ]
    assert client.get("/v1/lists/exempt").json() == []
    assert [client.delete("/v1/lists/watch/皖A12345").status_code for _ in range(2)] == [204, 404]
    closure = {"gantries": ["C"], "since": "2023-03-08T22:00", "until": "2023-03-09"}
    assert "'Cc'" in client.post("/v1/closures", json=closure | {"gantries": ["Cc"]}).json()["error"]["message"]
    made = client.post("/v1/closures", json=closure).json()
    assert client.get("/v1/closures").json() == [made] and made["until"].startswith("2023-03-09T23:59:59")
    assert [client.delete(f"/v1/closures/{made['id']}").status_code for _ in range(2)] == [204, 404]


@pytest.fixture
def http(runtime):
    """A client of a real server, since streams need one."""
    made, server = keys.create_key(runtime, "operator"), make_server(runtime)
    with listen("127.0.0.1", 0) as listener:
        url, headers = f"http://127.0.0.1:{listener.getsockname()[1]}", {"Authorization": f"Bearer {made['key']}"}
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        eventually(lambda: server.started)
        with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as client:
            yield client
        server.should_exit = True
        thread.join()


@contextmanager
def listening(http, query="", **headers):
    with http.stream("GET", f"/v1/alerts/stream?{query}", headers=headers) as response:
        assert response.status_code == 200, response.read()
        deadline = time.monotonic() + PATIENCE_SECONDS  # heartbeats would keep a failing test going
        lines = takewhile(lambda _: time.monotonic() < deadline, response.iter_lines())
        response.place, response.lines = next(lines).removeprefix("id: "), lines
        response.events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        yield response


def heard(response, count):
    return [(one["change"], one["trip_id"]) for one in islice(response.events, count)]


def test_the_stream_resumes_with_no_gap_from_memory_or_from_the_table(http, runtime):
    feed(runtime, shielded(0))
    with listening(http) as live:
        assert live.headers["x-accel-buffering"] == "no"
        http.post("/v1/reads", json=shielded(1))
        assert heard(live, 1) == [("raised", "N1")]
    feed(runtime, shielded(2), drive(ROAD, NOON + timedelta(minutes=1), trip_id="N1"))
    with listening(http, "last_event_id=0", **{"Last-Event-ID": "2"}) as resumed:
        assert heard(resumed, 2) == [("raised", "N2"), ("withdrawn", "N1")]
    with listening(http, f"last_event_id={live.place}") as again:
        assert heard(again, 3)[0] == ("raised", "N1")
    assert http.get("/v1/alerts/stream?last_event_id=99").status_code == 400


def test_a_filtered_stream_hears_of_an_alert_that_leaves_its_filter(http, runtime):
    with listening(http, "kind=skipped_gantries") as live:
        feed(runtime, turned(0), shielded(1, tag_id="one"), shielded(1, tag_id="two")[-1:], shielded(2))
        assert heard(live, 3) == [("raised", "N1"), ("updated", "N1"), ("raised", "N2")]


def test_a_client_that_reads_nothing_holds_up_no_other(monkeypatch, request, runtime):
    monkeypatch.setattr(stream, "AT_HAND", 5)
    http = request.getfixturevalue("http")
    with socket.socket() as stuck, listening(http, "subject=vehicle") as live:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.connect(("127.0.0.1", http.base_url.port))
        key = http.headers["authorization"]
        stuck.sendall(f"GET /v1/alerts/stream HTTP/1.1\r\nHost: x\r\nAuthorization: {key}\r\n\r\n".encode())
        feed(runtime, [read for at in range(3000) for read in drive("C D c d C", NOON, trip_id=f"N{at}")])
        assert {trip for _, trip in heard(live, 3000)} == {f"N{at}" for at in range(3000)}


def test_a_token_opens_the_stream_alone_until_it_expires_or_its_key_is_revoked(http, runtime, monkeypatch):
    monkeypatch.setattr(routes, "HEARTBEAT_SECONDS", 0.05)
    made = keys.create_key(runtime, "viewer")

    def token():
        return http.post("/v1/alerts/token", headers={"Authorization": f"Bearer {made['key']}"}).json()["token"]

    good = token()
    monkeypatch.setattr(keys, "TOKEN_SECONDS", -1)
    key, expires, signature = good.split(".")
    for path in (f"?token={good}", f"/stream?token={token()}", f"/stream?token={key}.{int(expires) + 1}.{signature}"):
        assert http.get(f"/v1/alerts{path}", headers={"Authorization": ""}).status_code == 401
    with listening(http, f"token={good}", Authorization="") as live:
        assert any(line.startswith(": ping") for line in live.lines)
        keys.revoke_key(runtime, made["id"])
        assert list(live.events) == []
