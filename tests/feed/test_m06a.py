from datetime import timedelta
from pathlib import Path

from app.feed.read import GANTRY
from tests.feed.samples import EIGHT, parser, read_file, saved

PASSAGES = "2024-01-31 08:00:00+09F0010N; 2024-01-31 08:03:00+09F0005N"
LONG = f"31,2024-01-31 08:00:00,09F0010N,2024-01-31 08:03:00,09F0005N,5.5,Y,{PASSAGES}\n"
SHORT = "5,2024-01-31 08:00:00,09F0010S,2024-01-31 08:00:00,09F0010S,2.0,N,2024-01-31 08:00:00+09F0010S\n"


def trips(path: Path, batch_size: int = 100) -> set[str]:
    return set(read_file(path, batch_size).reads["trip_id"])


def test_a_line_gives_a_read_for_each_gantry(tmp_path: Path) -> None:
    reads = read_file(saved(tmp_path, LONG + SHORT)).reads
    assert reads.select("vehicle_id", "vehicle_class", "kind", "point_id", "time").rows() == [
        (None, "31", GANTRY, "09F0010N", EIGHT),
        (None, "31", GANTRY, "09F0005N", EIGHT + timedelta(minutes=3)),
        (None, "5", GANTRY, "09F0010S", EIGHT),
    ]
    assert reads["trip_id"].rle_id().to_list() == [0, 0, 1]


def test_identical_lines_are_different_vehicles_whatever_the_batch_size(tmp_path: Path) -> None:
    path = saved(tmp_path, LONG + SHORT + LONG + LONG)
    assert len(trips(path)) == 4
    assert trips(path, batch_size=1) == trips(path)


def test_trip_ids_survive_sorting_and_saving_in_excel(tmp_path: Path) -> None:
    resaved = f'Trips\r\n{SHORT}\r\n31,2024/1/31 8:00,09F0010N,2024/1/31 8:03,09F0005N,5.5,Y,"{PASSAGES}"\r\n'
    assert trips(saved(tmp_path, resaved.replace(",", ";"), "b.csv")) == trips(saved(tmp_path, LONG + SHORT))


def test_a_line_with_a_bad_passage_is_rejected_whole_even_as_the_first(tmp_path: Path) -> None:
    bad = ["31,2024-01-31", LONG.replace("08:03:00+", "08:63:00+").strip(), LONG.replace(PASSAGES, "").strip()]
    batch = read_file(saved(tmp_path, "\n".join([*bad, SHORT])))
    assert batch.reads["point_id"].to_list() == ["09F0010S"]
    assert [reject.raw.decode() for reject in batch.rejects] == bad


def test_a_retried_line_gets_the_trip_id_it_would_have_had(tmp_path: Path) -> None:
    path = saved(tmp_path, SHORT * 3 + LONG.replace("2024-01-31", "01/02/2024"))
    (retried,) = parser(date_order="day-first").retry(read_file(path).rejects[:1])
    assert retried.reads.equals(read_file(path, date_order="day-first").reads.tail(2))
