"""Schemathesis against a real `serve`: each answer is one that the OpenAPI description promises, and none is a 500."""

import re

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.fuzz import inputs
from tests.fuzz.effort import cases

ENDLESS = "/v1/alerts/stream"
BOXES = ["116.99,31.99,117.002,32.01", "117.018,31.99,117.03,32.01", "0,0,1e-300,1e-300", "-360,-90,360,90"]
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(site):
    return schemathesis.openapi.from_dict(site.client.get("/openapi.json").json())


def known(site):
    """Values that get a request past the look-up, by the name of the parameter."""
    times = ["2023-03-08", "2023-03-08T11:30", *inputs.EDGE_TIMES]
    vehicles = ["皖A12345_0", "皖A12345", "皖B54321"]
    return {
        **dict.fromkeys(("since", "until", "departure", "time"), times),
        **dict.fromkeys(("origin", "destination", "point"), ("S", "B", "E", "X", "a", "C>D")),
        "closed": [[], ["C>D"], ["B", ">"]],
        "trip_id": ["live"],
        "trip": ["live"],
        **dict.fromkeys(("vehicle_id", "vehicle"), vehicles),
        "gantry": ["B", "C", "H", "a"],
        "id": [site.alerts[0]["id"], "1"],
        "version": ["1"],
        "map": ["street"],
        "box": BOXES,
        **dict.fromkeys(("origin", "destination"), ("A", "H", *BOXES)),
        "cursor": [f"{'9' * 16}-{tail}" for tail in ("0" * 32, "A" + "0" * 16, "9" * 18)],
        "gantries": [["C"], ["C", "C", "a"]],
        "trip_ids": [["live"], inputs.AWKWARD],
        "vehicle_ids": [vehicles, inputs.AWKWARD],
    }


def test_a_damaged_upload_is_answered_or_refused_with_its_cause(site):
    pytest.importorskip("shapely")
    points = [{"track_id": "T", "time": f"2023-03-08T11:0{at}", "lon": 117 + at / 200, "lat": 32} for at in range(5)]
    roads = [{"edge_id": 1, "source": 1, "target": 2, "geometry": "LINESTRING (117 32, 117.01 32, 117.02 32)"}]
    site.client.put("/v1/maps/street", content=inputs.as_csv(roads)).raise_for_status()
    regions = {"origin": BOXES[0], "destination": BOXES[1]}
    routes = [
        ("PUT", "/v1/maps/spare", {"replace": True}, roads),
        ("POST", "/v1/maps/street/routes", {}, points),
        ("POST", "/v1/match", {"map": "street"}, points),
        ("POST", "/v1/corridors/tracks", regions, points),
    ]

    @cases(30)
    @given(st.sampled_from(routes), st.sampled_from(inputs.WRITERS), inputs.texts, st.data())
    def send(route, write, filename, data):
        method, path, query, rows = route
        body = data.draw(inputs.damaged(st.just(write(rows))))
        answer = site.client.request(method, path, params=query | {"filename": filename[:200]}, content=body)
        assert answer.status_code in (200, 202, 400, 413, 429) and "gantrycast-uploads" not in answer.text

    send()


def test_every_route_answers_as_described(site, schema, subtests):
    values = known(site)
    operations = [result.ok() for result in schema.get_all_operations() if result.ok().path != ENDLESS]
    for operation in sorted(operations, key=lambda one: one.path.endswith("/erase") or one.method == "delete"):
        drawn = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(cases(4), phases=[Phase.generate])
        @given(drawn, st.data())
        def ask(case, data):
            for given_values in (case.path_parameters, case.query, case.body):
                for name in given_values if isinstance(given_values, dict) else ():
                    if name in values and data.draw(st.integers(0, 3)) < 3:
                        given_values[name] = data.draw(st.sampled_from(values[name]))
                    elif (
                        isinstance(given_values[name], str)
                        and data.draw(st.booleans())
                        and given_values is not case.path_parameters
                    ):
                        given_values[name] = data.draw(inputs.texts)
            case.call_and_validate(site.url, headers=site.headers, checks=CHECKS, timeout=30)

        with subtests.test(operation.label):
            ask()


@pytest.mark.parametrize(
    "text", ["%00", "%ED%A0%80%FF", "%20", "9" * 5000, "%25s%27%5C%3Aa"], ids=lambda text: text[:9]
)
def test_no_parameter_breaks_on_text_that_a_client_library_would_not_send(site, text):
    for path, methods in site.client.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            url = re.sub("{.*?}", text, path.replace("{name}", "watch").replace("{action}", "confirm"))
            names = [one["name"] for one in operation.get("parameters", []) if one["in"] == "query"]
            for query in ("", *(f"?{name}={text}" for name in names if "{" not in path)):
                with site.client.stream(method, url + query) as answer:
                    assert str(answer.status_code) in {"404", *operation["responses"]} - {"503"}, (path, query[:30])


@pytest.mark.parametrize("place", ["0", str(2**63), "9" * 100, "-1", "x", ""])
def test_the_stream_starts_or_says_why_not_wherever_it_is_told_to_resume(site, place):
    with site.client.stream("GET", ENDLESS, headers={"Last-Event-ID": place}) as answer:
        first = next(answer.iter_lines())
    assert first.startswith("id: ") if answer.is_success else answer.status_code in (400, 422)
