from datetime import timedelta

import pytest

from tests.roads import MONDAY

A, B, C, D = "01F0100S", "01F0200S", "01F0250S", "03F0900S"
GANTRIES = f"""point_id,name,lat,lon
{A},國道一號 臺北→三重,25.0,121.5
{B},國道一號 三重→五股,24.9,121.5
{C},國道一號 五股→林口,24.85,121.5
{D},國道三號 樹林→三鶯,24.8,121.5
"""


def m05a(path, steps, *series):
    """Each series is its ends, class, speed and volume."""
    times = [f"{MONDAY + timedelta(minutes=5 * step):%Y/%m/%d %H:%M}" for step in steps]
    path.write_text("".join(f"{time},{','.join(map(str, one))}\n" for time in times for one in series))
    return path


@pytest.fixture
def speeds(objects, tmp_path):
    (tmp_path / "gantries.csv").write_text(GANTRIES)
    objects("network", "import", tmp_path / "gantries.csv")
    cars = [(A, B, 31, 100, 30), (B, C, 31, 100, 30), (C, D, 31, 0, 0)]
    objects("travel", "import", m05a(tmp_path / "cars.csv", range(3 * 288), *cars))
    return objects("travel", "import", m05a(tmp_path / "lorries.csv", range(3 * 288), (A, B, 42, 50, 10)))


def test_speed_files_alone_give_routes_by_id_name_and_class(speeds, objects, run):
    assert speeds == [{"speeds": 864, "without_a_speed": 0, "segments": 1}]

    def seconds(*arguments):
        return [leg["seconds"] for leg in objects("travel", "route", *arguments)[0]["routes"][0]["legs"]]

    assert seconds(A, C, "--vehicle-class", "31") == pytest.approx([360, 180], rel=0.03)
    assert seconds("台北", "林口") == pytest.approx([450, 180], rel=0.03)
    assert seconds(A, C, "--vehicle-class", "42") == pytest.approx([720, 288], rel=0.03)

    status, out, err = run("travel", "route", B, "三鶯")
    assert (status, "Leaving at 2023-03-09T00:00" in out, "assumed" in out) == (0, True, True)
    assert "1 of these segments have no data" in err
    assert "7:30 free" in run("travel", "times")[1]
    assert "could be any of 3 points" in run("travel", "route", "國道一號", C)[2]


def test_a_new_file_moves_the_forecast_on_and_a_stray_row_does_not(speeds, objects, tmp_path):
    objects("travel", "fit")
    jam = [(A, B, 31, 15, 30), (A, B, 42, 15, 10), (B, C, 31, 100, 30)]
    objects("travel", "import", m05a(tmp_path / "jam.csv", range(864, 870), *jam))
    objects("travel", "import", m05a(tmp_path / "stray.csv", [5000], (A, B, 31, 100, 1)))
    [found] = objects("travel", "times", f"{A}>{B}", "--minutes", "0")
    assert (found["as_of"], found["segments"][0]["level"] != ["free"]) == ("2023-03-09T00:30:00+08:00", True)


def test_speeds_and_forecasts_are_restored_and_expire(speeds, objects, env, servers, tmp_path):
    before = objects("travel", "route", A, C), objects("travel", "status")
    objects("backup", tmp_path / "backup.zip")
    with servers.database() as (_, env["GANTRYCAST_DATABASE_URL"]):
        objects("restore", tmp_path / "backup.zip")
        assert (objects("travel", "route", A, C), objects("travel", "status")) == before
        env["GANTRYCAST_RETENTION_DAYS"] = "1"
        assert objects("retention")[0]["speed_steps"] == 96 + 288
        assert objects("travel", "status")[0]["imported"]["since"] == "2023-03-07T08:00:00+08:00"


def test_without_data_or_the_extra_the_commands_say_what_to_do(run, monkeypatch, tmp_path):
    monkeypatch.setattr("app.extras.find_spec", lambda _: None)
    assert "gantrycast travel import" in run("travel", "route", A, B)[2]
    assert "pip install '.[travel]'" in run("travel", "fit", "--method", "paper")[2]
    assert "none of the 2 rows" in run("travel", "import", m05a(tmp_path / "empty.csv", [0, 1], (A, B, 31, 0, 0)))[2]


def test_the_papers_method_uses_arima_once_that_is_fitted(speeds, objects):
    def forecaster():
        [found] = objects("travel", "route", A, C, "--method", "paper")
        return found["forecaster"], any("ARIMA" in note for note in found["notes"])

    assert forecaster() == ("best", True)
    objects("travel", "fit", "--method", "paper", "--days", "1")
    assert forecaster() == ("arima", False)


def test_a_fit_that_another_version_made_is_replaced(speeds, objects, runtime):
    objects("travel", "fit")
    runtime.database.rows("UPDATE travel_forecasts SET fit = :empty", empty=b"\x80")
    assert objects("travel", "route", A, C)[0]["routes"][0]["points"] == [A, B, C]
