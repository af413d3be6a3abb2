"""The commands themselves, as processes, from Kafka through Postgres and Redis to the API."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import msgspec
import psutil
import pytest

from app.extras import MODULES
from app.settings import Settings
from app.store.kafka import peek, produce
from tests.brokers import unique
from tests.highway import NOON
from tests.roads import drive, write_reads
from tests.waiting import eventually

GANTRYCAST = Path(sys.executable).with_name("gantrycast")
MORNING = datetime(2024, 5, 6, 8)
ROAD = ["G1", "G2", "G3", "G4", "G5"]


class Background:
    def __init__(self, process: subprocess.Popen, log: Path) -> None:
        self.process, self._log = process, log

    def log(self) -> str:
        text = self._log.read_text()
        assert self.process.poll() in (None, 0), text
        return text

    def partitions(self) -> set[str]:
        """Those that a consumer last said it reads."""
        return set(re.findall(r"\[\d+\]", "".join(re.findall(r"Reading .*", self.log())[-1:])))


class Site:
    """One installation, with a database, a topic and a consumer group of its own."""

    def __init__(self, env: dict[str, str], broker, topic: str, folder: Path, stack: ExitStack) -> None:
        self.env = env | broker.variables()
        self.broker, self.topic, self.folder, self._stack = broker, topic, folder, stack

    def run(self, *arguments: object) -> str:
        done = subprocess.run([GANTRYCAST, *map(str, arguments)], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *arguments: str) -> Background:
        log = self.folder / f"{unique(arguments[0])}.log"
        with log.open("wb") as output:
            process = subprocess.Popen([GANTRYCAST, *arguments], env=self.env, stdout=output, stderr=output)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return Background(process, log)

    def send(self, values, topic: str | None = None) -> int:
        """Keyed so that one trip's reads land in different partitions, as they do when gantries are the key."""
        encoded = (value if isinstance(value, bytes) else json.dumps(value).encode() for value in values)
        records = ((topic or self.topic, b"%d" % number, value) for number, value in enumerate(encoded))
        return produce(self.broker.configure(Settings()), records)

    def committed(self, topic: str | None = None) -> int:
        return sum(self.broker.committed(self.env["GANTRYCAST_KAFKA_GROUP"], topic or self.topic).values())

    def status(self, *fields: str) -> tuple[int, ...]:
        status = json.loads(self.run("status", "--json"))
        return tuple(status[field] for field in fields)


@pytest.fixture
def site(env, broker, topic, tmp_path) -> Iterator[Site]:
    with ExitStack() as stack:
        yield Site(env, broker, topic, tmp_path, stack)


def trip(number: int, start: datetime = MORNING) -> list[dict[str, str]]:
    ids = {"trip_id": f"T{number}", "vehicle_id": f"京A{number:05}"}
    times = (start + timedelta(minutes=3 * step) for step in range(len(ROAD)))
    return [ids | {"point_id": gantry, "time": time.isoformat()} for gantry, time in zip(ROAD, times, strict=True)]


def test_a_record_produced_to_kafka_changes_the_apis_answer_for_that_vehicle(site):
    history = [read for number in range(200) for read in trip(number, MORNING - timedelta(minutes=5 * number + 20))]
    (site.folder / "history.json").write_text(json.dumps(history))
    site.run("import", site.folder / "history.json")
    site.run("rebuild")
    key = site.run("keys", "create", "--role", "viewer").strip()
    api, consumer = site.start("serve", "--port", "0"), site.start("consume", "--topic", site.topic)
    address = eventually(lambda: re.search(r"http://\S+:\d+ ", api.log()))[0].strip()
    first, second, *rest = trip(999)

    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as web:

        def next_gantries() -> list[str]:
            answer = web.get(f"/v1/vehicles/{first['vehicle_id']}/prediction").json()
            return [guess["gantry"] for guess in answer.get("next", [])[:1]]

        assert next_gantries() == []
        site.send([first])
        assert eventually(next_gantries) == ["G2"]
        site.send([second])
        eventually(lambda: next_gantries() == ["G3"])

        consumer.process.terminate()
        assert consumer.process.wait() == 0
        assert site.committed() == 2

        site.send(rest)
        feed = eventually(lambda: (feed := web.get("/v1/feed").json())["lag"] == len(rest) and feed)
        assert (feed["records"], feed["alive"]) == (2, {"serve": 1, "consume": 0, "nightly": 0})


@pytest.mark.highway
def test_alerts_reach_the_tail_and_the_topic_once_though_the_watcher_is_killed(site):
    site.env["GANTRYCAST_ALERTS__TOPIC"] = topic = site.broker.new_topic()
    tail, consumer = (
        site.start("alerts", "tail", "--json", "--after", "0"),
        site.start("consume", "--topic", site.topic),
    )

    def watchers():
        return [
            one for one in psutil.Process(consumer.process.pid).children() if "--multiprocessing-fork" in one.cmdline()
        ]

    def tailed():
        return [json.loads(line) for line in tail.log().splitlines(keepends=True) if line.endswith("}\n")]

    first, second = (drive(">S A B C c b", NOON, trip_id=name) for name in ("first", "second"))
    site.send(first)
    eventually(lambda: tailed() and peek(site.broker.configure(Settings()), topic, 9))
    watchers()[0].kill()
    site.send(first + second)
    eventually(lambda: len(tailed()) == 2)
    assert [(one["change"], one["trip_id"]) for one in tailed()] == [("raised", "first"), ("raised", "second")]
    eventually(
        lambda: set(peek(site.broker.configure(Settings()), topic, 9).values) == set(map(msgspec.json.encode, tailed()))
    )
    [watcher] = watchers()
    consumer.process.kill()
    eventually(lambda: not watcher.is_running() or watcher.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.highway
def test_the_main_job_imports_no_extra(site):
    """Python names each module as it is imported, in child processes too."""
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    reads = write_reads(site.folder / "reads.jsonl", drive(">S A B", NOON))
    steps = ["import", str(reads)], ["rebuild", "--force"], ["predict", str(reads)]
    commands = [site.start(*words) for words in steps]
    assert [command.process.wait() for command in commands] == [0, 0, 0]
    key = site.run("keys", "create", "--role", "viewer").strip()
    api, consumer = site.start("serve", "--port", "0"), site.start("consume", "--topic", site.topic)
    site.send(drive(">S A B C c b", NOON, trip_id="turned"))
    address = eventually(lambda: re.search(r"http://\S+:\d+ ", api.log()))[0].strip()
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as web:
        eventually(lambda: web.get("/v1/outlook").is_success and "turned" in web.get("/v1/alerts").text)

    extras = {module for modules in MODULES.values() for module in modules}
    for one in (*commands, api, consumer):
        imported = set(re.findall(r"^import time:.*\| +(\w+)", one.log(), re.MULTILINE))
        assert ("polars" in imported, imported & extras) == (True, set()), one.process.args


def test_killing_a_consumer_mid_stream_loses_and_doubles_nothing(site):
    victim, survivor = (site.start("consume", "--topic", site.topic) for _ in range(2))
    eventually(
        lambda: victim.partitions() and survivor.partitions() and not victim.partitions() & survivor.partitions()
    )
    reads = [read for number in range(4000) for read in trip(number)]

    def stream() -> Iterator[dict[str, str]]:
        yield from reads[:1000]
        eventually(lambda: site.committed() == 1000)
        yield from reads[1000:12_000]
        victim.process.kill()
        yield from reads[12_000:]

    assert site.send(stream()) == len(reads)
    eventually(lambda: survivor.log() and site.committed() == len(reads))
    assert site.status("reads", "rejected", "trips") == (len(reads), 0, 4000)


def test_poison_records_are_kept_as_rejects_and_stop_nothing(site):
    poison = [b"", b"\xff\x00\xfe", b"{not json", b"42", b"[" * 5000, trip(7)[0] | {"time": "yesterday"}]
    with site.broker.producer() as producer:
        producer.send(site.topic, key=b"tombstone", value=None)
    sent = site.send([*trip(1), *poison, *trip(2), *trip(2)]) + 1
    consumer = site.start("consume", "--topic", site.topic)
    eventually(lambda: consumer.log() and site.committed() == sent)
    assert site.status("reads", "duplicates", "rejected") == (10, 5, len(poison) + 1)
    assert "A0000" not in consumer.log()


def test_each_topic_is_read_with_its_own_mapping(site):
    exits = site.broker.new_topic()
    config = site.folder / "gantrycast.toml"
    config.write_text(f"""
        [feeds.{exits}]
        envelope = "data"
        kind = "exit"
        fields = {{ trip_id = "journey", point_id = "plaza", time = "at" }}
    """)
    site.env["GANTRYCAST_CONFIG"] = str(config)
    site.send([*trip(1), *trip(2), *trip(3)])
    site.send([{"data": [{"journey": f"T{n}", "plaza": "S9", "at": "2024-05-06 08:13:00"} for n in (1, 2)]}], exits)
    consumer = site.start("consume", "--topic", site.topic, "--topic", exits)
    eventually(lambda: consumer.log() and (site.committed(), site.committed(exits)) == (15, 1))
    assert site.status("reads", "rejected", "trips", "in_transit") == (17, 0, 3, 1)


def test_feed_check_shows_a_topic_and_stores_and_commits_nothing(site):
    site.send([*trip(1), b"{not json"])
    report = json.loads(site.run("feed", "check", "--topic", site.topic, "--json"))
    assert (report["reads"], report["rejected"]) == (5, 1)
    assert site.broker.committed(site.env["GANTRYCAST_KAFKA_GROUP"], site.topic) == {}
    assert site.status("reads", "rejected") == (0, 0)


def test_a_wrong_client_option_ends_consume_with_one_line(site):
    env = site.env | {"GANTRYCAST_KAFKA_OPTIONS": '{"enable_auto_commit": true}'}
    done = subprocess.run([GANTRYCAST, "consume"], env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r".*cannot set enable_auto_commit.*\n", done.stderr)
