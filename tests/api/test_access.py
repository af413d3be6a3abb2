import gzip
import re
import socket
import threading

import pytest

from app.api.protocol import MAX_HEAD_BYTES
from app.api.responses import SMALL_BODY_BYTES
from app.api.uploads import MAX_UPLOAD_BYTES
from app.feed.limits import MAX_JSON_VALUES, MAX_REQUEST_BYTES
from app.service.keys import create_key, revoke_key
from app.service.runtime import open_runtime
from tests.roads import drive
from workers.server import listen, make_server


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_only_health_checks_are_open_and_each_role_reaches_only_its_own(client, runtime):
    paths = client.get("/openapi.json").json()["paths"]
    operations = [(method, path) for path, methods in paths.items() for method in methods]

    def reached(headers):
        answers = {
            (m, p): client.request(m, re.sub("{.*?}", "1", p) + "?limit=0", headers=headers) for m, p in operations
        }
        return {operation for operation, answer in answers.items() if answer.status_code not in (401, 403)}

    health = {("get", "/healthz"), ("get", "/readyz")}
    revoked = create_key(runtime, "operator")
    token = client.post("/v1/alerts/token", headers=bearer(revoked["key"])).json()["token"]
    revoke_key(runtime, revoked["id"])
    assert reached({"Authorization": ""}) == reached(bearer("gc_wrong")) == reached(bearer(revoked["key"])) == health
    assert client.get(f"/v1/alerts/stream?limit=0&token={token}", headers={"Authorization": ""}).status_code == 401
    assert reached(bearer(create_key(runtime, "feeder")["key"])) == health | {("post", "/v1/reads")}
    operators = ("/v1/jobs", "/v1/jobs/{id}", "/v1/rejects", "/v1/audit", "/v1/vehicles/{vehicle_id}/erasure")
    viewing = {("get", path) for path in paths if "get" in paths[path] and path not in operators}
    asking = {("post", "/v1/predictions"), ("post", "/v1/alerts/token")}
    asking |= {("post", f"/v1/{path}") for path in ("match", "corridors/tracks", "corridors/trips", "links")}
    asking |= {("post", "/v1/tracks/jobs/{id}/cancel"), ("delete", "/v1/tracks/jobs/{id}")}
    assert reached(bearer(create_key(runtime, "viewer")["key"])) == viewing | asking
    assert reached({}) == set(operations)
    assert {(method, path) for method, path in operations if not paths[path][method]["security"]} == health


def test_no_route_is_left_out_of_the_description_but_the_static_pages(client):
    described = client.get("/openapi.json").json()["paths"]
    others = {route.path for route in client.app.routes if route.path_format not in described}
    assert others == {"/", "/dashboard", "/openapi.json", "/docs", "/docs/oauth2-redirect", "/static-offline-docs"}


def test_a_key_is_stored_hashed_and_stops_working_once_revoked(client, runtime):
    made = create_key(runtime, "viewer")
    assert made["key"][3:] not in str(runtime.database.rows("SELECT * FROM keys"))
    assert client.get("/v1/status", headers=bearer(made["key"])).status_code == 200
    revoke_key(runtime, made["id"])
    assert client.get("/v1/status", headers=bearer(made["key"])).status_code == 401


@pytest.mark.parametrize("declared", [True, False])
def test_every_route_refuses_an_oversized_body_with_its_limit(client, declared):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods.keys() - {"get"}:
            most = MAX_REQUEST_BYTES if path in ("/v1/reads", "/v1/predictions") else SMALL_BODY_BYTES
            if "application/octet-stream" in methods[method].get("requestBody", {}).get("content", ()):
                most = MAX_UPLOAD_BYTES
            body, url = b" " * (most + 1), re.sub("{.*?}", "1", path)
            answer = client.request(method, url, content=body if declared else iter([body]))
            assert (answer.status_code, answer.json()["error"]["code"]) == (413, "too_large"), path
            assert f"of {most >> 20} MiB" in answer.json()["error"]["message"]
            assert "413" in methods[method]["responses"]


@pytest.mark.highway
def test_a_request_for_too_many_predictions_is_refused(client):
    crowded = client.post("/v1/predictions", content=b'{"reads": [' + b"1," * MAX_JSON_VALUES + b"1]}")
    far = client.post("/v1/predictions", json={"steps": 20, "reads": [drive("A")[0] for _ in range(5001)]})
    assert (crowded.status_code, far.status_code) == (413, 413)
    assert "JSON values" in crowded.text and "times `steps`" in far.text


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/reads", gzip.compress(b"[]"), "is compressed"),
        ("/v1/closures", b'{"note": "\xff"}', "not valid JSON"),
        ("/v1/closures", b"[" * 100_000, "not valid JSON"),
    ],
    ids=["gzip", "not UTF-8", "deep"],
)
def test_a_body_that_cannot_be_decoded_is_bad_input(client, path, body, cause):
    error = client.post(path, content=body, headers={"Content-Type": "application/json"}).json()["error"]
    assert error["code"] == "bad_input" and cause in error["message"]


def test_endless_headers_are_refused_and_a_long_body_is_not(runtime):
    server = make_server(runtime)

    def answer(request):
        with socket.create_connection(listener.getsockname(), timeout=60) as connection:
            connection.sendall(request)
            return connection.makefile("rb").read()

    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            assert b"limit of 64 KiB" in answer(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MAX_HEAD_BYTES + 1, b"a"))
            head = f"POST /v1/reads HTTP/1.1\r\nAuthorization: Bearer {create_key(runtime, 'feeder')['key']}\r\n"
            request = f"{head}Connection: close\r\nContent-Length: 900000\r\n\r\n{'[]':900000}"
            assert b'"stored":0' in answer(request.encode())
        finally:
            server.should_exit = True
            thread.join()


def test_errors_share_one_schema(client):
    answers = [
        client.get("/nowhere"),
        client.delete("/v1/status"),
        client.get("/v1/jobs/x"),
        client.get("/v1/trips?since=soon"),
        client.post("/v1/reads", content=b"[{"),
        client.post("/v1/predictions", content=b"\xff"),
    ]
    assert [answer.status_code for answer in answers] == [404, 405, 422, 400, 400, 422]
    assert all(answer.json()["error"].keys() == {"code", "message"} for answer in answers)


def test_the_description_page_loads_nothing_from_elsewhere_also_under_a_prefix(settings, connect):
    behind_proxy = settings.model_copy(update={"path_prefix": "/etc", "allowed_origins": ["https://wall.example"]})
    with open_runtime(behind_proxy) as runtime, connect(runtime) as client:
        links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", client.get("/etc/docs").text)
        assert len(links) == 4
        assert all(link.startswith("/etc/") and client.get(link).status_code == 200 for link in links)
        for origin, allowed in (("https://wall.example", "https://wall.example"), ("https://other.example", None)):
            answer = client.get("/etc/v1/status", headers={"Origin": origin})
            assert answer.headers.get("access-control-allow-origin") == allowed
