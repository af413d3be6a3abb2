import re
import subprocess
import sys
from datetime import timedelta
from itertools import chain

import pytest

from app.extras import MODULES
from tests.roads import MONDAY, drive, shares, take, traffic, write_reads
from workers.cli.output import print_rows


def test_import_rebuild_and_predict_a_file(objects, run, tmp_path):
    records = traffic({">S A B C <X": 75, ">S A B D <Y": 25}, days=2)
    history = write_reads(tmp_path / "history.jsonl", [*records, records[0], {"time": "never"}])
    (tmp_path / "names.csv").write_text("point_id,name\nC,[bold]North\n")
    assert objects("import", history) == [{"stored": 1000, "duplicates": 1, "rejected": 1}]
    assert objects("import", history) == [{"stored": 0, "duplicates": 1002, "rejected": 0}]
    assert objects("network", "import", tmp_path / "names.csv") == [{"gantries": 1, "stations": 0, "segments": 0}]
    assert objects("rebuild")[0]["trips"] == 200
    assert {score["model"] for score in objects("evaluate")} == {"single", "paper", "best"}
    assert "at choices" in run("evaluate", "--html", tmp_path / "report.html")[1]
    assert "<svg" in (tmp_path / "report.html").read_text()

    asked = drive("A B", trip_id="on") + drive("A Z", trip_id="lost") + drive("B D <Y", trip_id="over")
    queries = write_reads(tmp_path / "queries.jsonl", asked)
    lost, on, over = objects("predict", queries, "--model", "single")
    assert shares(on["next"], "gantry") == {"C": 0.75, "D": 0.25}
    assert (lost["error"]["code"], over["error"]["code"]) == ("unseen_gantry", "trip_ended")
    assert "75% [bold]North" in run("predict", queries, "--model", "single")[1]
    [status] = objects("status")
    assert (status["reads"], status["trips"], status["model"]["version"]) == (1000, 200, 1)

    live = write_reads(tmp_path / "live.jsonl", drive("A B", MONDAY + timedelta(hours=44), vehicle_id="V"))
    assert objects("replay", live, "--speed", 3000)[0]["stored"] == 2
    [moving] = objects("trips", "list", "--in-transit")
    assert objects("predict", "--vehicle", "V")[0]["trip_id"] == moving["trip_id"]
    for command in (["status"], ["trips", "list"], ["trips", "show", moving["trip_id"]], ["rejects", "list"]):
        assert run(*command)[0] == 0


def test_a_model_that_is_held_back_says_why_and_can_be_promoted_and_rolled_back(objects, run, runtime):
    take(runtime, traffic({"A B C": 600}, days=2))
    objects("rebuild")
    take(runtime, traffic({"A": 600}, first=MONDAY + timedelta(days=2)))
    status, _, err = run("rebuild", "--days", 1)
    assert (status, "gantries each" in err, "models promote 2" in err) == (3, True, True)
    assert [objects("models", *command)[0]["version"] for command in (["promote", 2], ["rollback"])] == [2, 1]
    assert all("working days" in run("models", "show", *version)[1] for version in ([], [2]))
    assert "gantries each" in run("models", "list")[1]
    assert objects("models", "accuracy") == []


def test_rejects_are_stored_by_a_retry_once_the_mapping_is_right(objects, env, tmp_path):
    (file := tmp_path / "site.csv").write_text(
        "trip_id,kind,point_id,time\nT,gantry,A,2023-03-06 08:00\nT,K9,S,2023-03-06 08:05\n"
    )
    env["GANTRYCAST_CONFIG"] = str(config := tmp_path / "settings.toml")
    config.write_text("[feeds.site]")
    assert objects("import", file, "--feed", "site") == [{"stored": 1, "duplicates": 0, "rejected": 1}]
    assert "K9" in objects("rejects", "list")[0]["reason"]
    config.write_text('[feeds.site]\ncodes.kind = {K9 = "exit"}')
    assert objects("rejects", "retry") == [{"stored": 1, "duplicates": 0, "rejected": 0}]
    assert (objects("rejects", "list"), objects("trips", "list")[0]["exit"]) == ([], "S")


def test_feed_check_shows_the_reading_and_stores_nothing(objects, run, tmp_path):
    file = write_reads(tmp_path / "reads.jsonl", [*drive(">S A"), {"time": "never", "point_id": "A"}])
    [report] = objects("feed", "check", file)
    assert (report["kinds"], report["rejected"]) == ({"entry": 1, "gantry": 1}, 1)
    assert "2023-03-06T00:05:00+08:00" in run("feed", "check", file)[1]
    assert objects("status")[0]["reads"] == 0


def test_a_key_is_printed_alone_and_can_be_revoked(objects, run):
    assert re.fullmatch(r"gc_\w{48}\n", run("keys", "create", "--role", "viewer")[1])
    objects("keys", "revoke", 1)
    assert objects("keys", "list")[0]["revoked"]


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["import", "missing.csv"], {}, "missing.csv"),
        (["evaluate", "--html", "missing/report.html"], {}, "cannot write"),
        (["alerts", "scan", "--from", "2024-05-06", "--to", "2024-05-07", "--csv", "."], {}, "cannot write"),
        (["import", "x", "--feed", "none"], {}, "[feeds.none]"),
        (["import", "x", "--encoding", "morse"], {}, "morse"),
        (["rebuild"], {}, "no trips"),
        (["predict", "--trip", "T"], {}, "gantrycast rebuild"),
        (["trips", "list", "--since", "soon"], {}, "'soon'"),
        (["consume"], {}, "GANTRYCAST_KAFKA_BROKERS"),
        (["nightly"], {"REBUILD_SCHEDULE": "often"}, "rebuild_schedule"),
        (["status"], {"TIMEZONE": "Mars/Olympus"}, "timezone"),
        (["status"], {"DATABASE_URL": "mysql://x"}, "postgresql://"),
        (["status"], {"DATABASE_URL": "postgresql:///x?host=/nonexistent"}, "Postgres"),
    ],
)
def test_a_mistake_gives_one_line_that_names_the_cause(run, env, arguments, variables, cause):
    env.update({f"GANTRYCAST_{name}": value for name, value in variables.items()})
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_a_database_from_a_newer_release_is_refused(run, runtime):
    runtime.database.rows("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Gantrycast" in run("status")[2]


def test_help_imports_nothing_heavy():
    heavy = {"polars", "numpy", "sqlalchemy", "pydantic", *chain(*MODULES.values())}
    code = f"import sys, workers.cli.main; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(("columns", "lines"), [(50, 7), (90, 5), (200, 4)])
def test_a_narrow_terminal_never_breaks_an_id(capsys, monkeypatch, columns, lines):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    reasons = {"1" * 36: "Its plate changed within the trip", "2" * 36: "It turned"}
    print_rows([{"trip_id": trip, "point_id": "G" * 19, "reason": why} for trip, why in reasons.items()], False)
    printed = capsys.readouterr().out
    assert all(whole in printed for whole in (*reasons, "G" * 19))
    assert printed.count("\n") == lines
