import pytest

from tests.highway import NOON
from tests.roads import drive, write_reads

pytestmark = pytest.mark.highway
SHIELDED = drive(">S A - - - E", NOON, trip_id="T", vehicle_id="皖A12345_0")


def test_replay_raises_alerts_that_are_listed_shown_handled_and_exported(objects, run, tmp_path):
    objects("exempt", "add", "皖O00001", "--note", "Patrol")
    patrol = drive(">S A B C c b", NOON, vehicle_id="皖O00001")
    objects("replay", write_reads(tmp_path / "today.jsonl", SHIELDED + patrol))
    [alert] = objects("alerts", "list")
    assert (alert["kind"], alert["trip_id"], alert["point_id"], alert["score"]) == ("skipped_gantries", "T", "B", 1)
    assert "皖A12345_0" in run("alerts", "list")[1] and "eta low" in run("alerts", "show", alert["id"])[1]
    objects("alerts", "confirm", alert["id"], "--note", "Foil", "--by", "Li")
    assert objects("alerts", "list") == []
    assert [one["notes"][0]["by"] for one in objects("alerts", "list", "--all")] == ["Li"]
    run("alerts", "list", "--all", "--csv", tmp_path / "out.csv")
    assert '"皖A12345_0"' in (tmp_path / "out.csv").read_text("utf-8-sig")
    assert objects("alerts", "offenders", "--min-alerts", 1)[0]["confirmed"] == 1


def test_import_raises_nothing_and_a_scan_previews_a_threshold(objects, tmp_path):
    objects("import", write_reads(tmp_path / "today.jsonl", SHIELDED))
    scan = ("alerts", "scan", "--from", "2023-03-08", "--to", "2023-03-08")
    assert [len(objects(*scan, "--dry-run", "--set", f"skipped_gantries={least}")) for least in (3, 4)] == [1, 0]
    assert objects("alerts", "list", "--all") == []
    assert objects(*scan) == objects("alerts", "list", "--all") != objects("alerts", "list")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("alerts list --kind speeding", "'impossible_speed'"),
        ("alerts dismiss V123", "no alert has this id"),
        ("alerts scan --from 2023-03-08 --to 2023-03-01", "before it begins"),
        ("alerts scan --from 2023-03-08 --to 2023-03-09 --set gantries=4", "gantries"),
        ("alerts tail --after 7", "after this feed's last"),
        ("closures add Nowhere --from 2023-03-08 --to 2023-03-09", "'Nowhere'"),
        ("watch remove 皖A12345", "not on the watch list"),
    ],
)
def test_a_mistake_gives_one_line(run, arguments, cause):
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err
