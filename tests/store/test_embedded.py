import os
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg2
import pytest
import redis
import sqlalchemy

from app.errors import BadInput, Unavailable
from app.store.embedded import embedded_servers
from tests.waiting import eventually

COMMAND = """
import pathlib, signal, sys
from app.store.embedded import embedded_servers
signal.signal(signal.SIGINT, signal.default_int_handler)
with embedded_servers(pathlib.Path(sys.argv[1])):
    print("ready", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def home(tmp_path: Path) -> Path:
    return tmp_path / "home"


@contextmanager
def another_command(home: Path) -> Iterator[subprocess.Popen]:
    """Uses the servers from a terminal of its own."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", COMMAND, home], start_new_session=True, **pipes) as command:
        assert command.stdout.readline() == b"ready\n", command.stderr.read()
        yield command


def sql(url: str, statement: str) -> object:
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def processes(home: Path) -> list[psutil.Process]:
    """The keepers and servers of this home, which all work inside it."""
    return [each for each in psutil.process_iter(["cwd"]) if Path(each.info["cwd"] or "/").is_relative_to(home)]


def answers(url: str) -> bool:
    try:
        return sql(url, "select true") if url.startswith("postgresql") else redis.from_url(url).ping()
    except (psycopg2.OperationalError, redis.ConnectionError):
        return False


def test_postgres_keeps_its_data_between_runs_and_valkey_does_not(home):
    with embedded_servers(home) as urls:
        sql(urls.database_url, "create table plates as select '京A12345' as plate")
        redis.from_url(urls.redis_url).set("plate", "京A12345")
    assert processes(home) == []
    with embedded_servers(home) as urls:
        assert sql(urls.database_url, "select plate from plates") == "京A12345"
        assert redis.from_url(urls.redis_url).get("plate") is None


def test_postgres_is_durable_and_sorts_by_bytes_whatever_the_users_variables(home, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("LC_ALL", "zh_CN.GBK")
    with embedded_servers(home, redis=False) as urls:
        assert sql(urls.database_url, "show server_encoding") == "UTF8"
        assert sql(urls.database_url, "select 'Z' < 'a'")
        assert sql(urls.database_url, "show fsync") == sql(urls.database_url, "show synchronous_commit") == "on"


def test_a_server_that_was_not_asked_for_is_not_started(home):
    with embedded_servers(home, postgres=False) as urls:
        assert urls.database_url is None
        assert answers(urls.redis_url)
    assert [folder.name for folder in home.iterdir()] == ["valkey"]


def test_only_the_owner_can_reach_the_servers_and_no_outer_folder_is_opened(home):
    home.parent.chmod(0o700)
    with embedded_servers(home):
        assert [found for process in processes(home) for found in process.net_connections("inet")] == []
        for folder in (home.parent, home, home / "postgres", home / "valkey"):
            assert (stat.S_IMODE(folder.stat().st_mode), folder.stat().st_uid) == (0o700, os.geteuid())


def test_a_deep_home_with_spaces_and_chinese_works_with_libpq_and_sqlalchemy(home):
    with embedded_servers(home / "收费 数据, 50%'" / ("deep" * 40)) as urls:
        assert answers(urls.database_url)
        assert answers(urls.redis_url)
        url = sqlalchemy.make_url(urls.database_url).set(drivername="postgresql+psycopg2")
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            assert connection.scalar(sqlalchemy.text("select 1")) == 1


def test_the_servers_outlive_the_command_that_started_them_while_another_uses_them(home):
    with another_command(home) as first, embedded_servers(home) as urls:
        redis.from_url(urls.redis_url).set("kept", 1)
        started = sql(urls.database_url, "select pg_postmaster_start_time()")
        os.killpg(first.pid, signal.SIGINT)
        first.communicate()
        assert redis.from_url(urls.redis_url).exists("kept")
        assert sql(urls.database_url, "select pg_postmaster_start_time()") == started
    assert processes(home) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_is_left_running_however_the_last_command_ends(home, ending):
    with another_command(home) as command:
        assert processes(home)
        os.killpg(command.pid, ending)
        command.wait()
    eventually(lambda: not processes(home))


def test_commands_may_come_and_go_at_the_same_time(home):
    def visit(_: int) -> bool:
        with embedded_servers(home) as urls:
            return answers(urls.database_url) and answers(urls.redis_url)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(visit, range(16)))
    assert processes(home) == []


def test_servers_that_crash_while_in_use_come_back_at_the_same_urls(home):
    with embedded_servers(home) as urls:
        sql(urls.database_url, "create table kept as select 1")
        running = processes(home)
        servers = [child for keeper in running if keeper.parent() not in running for child in keeper.children()]
        assert len(servers) == 2
        for server in servers:
            server.kill()
        psutil.wait_procs(servers)
        eventually(lambda: answers(urls.database_url) and answers(urls.redis_url))
        assert sql(urls.database_url, "select * from kept") == 1


def test_committed_data_survives_when_every_process_is_killed(home):
    with embedded_servers(home) as urls:
        sql(urls.database_url, "create table kept as select 1")
        victims = processes(home)
        for ending in (signal.SIGSTOP, signal.SIGKILL):
            for process in victims:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(ending)
    with embedded_servers(home) as urls:
        assert sql(urls.database_url, "select * from kept") == 1
        assert answers(urls.redis_url)


def test_plates_in_failed_statements_stay_out_of_the_log(home):
    with embedded_servers(home, redis=False) as urls, pytest.raises(psycopg2.DataError, match="A12345"):
        sql(urls.database_url, "select '京A12345'::integer")
    assert "A12345" not in (home / "postgres/log").read_text()


def test_a_damaged_data_folder_is_reported_in_one_line_and_left_alone(home):
    (home / "postgres/data").mkdir(parents=True)
    (home / "postgres/data/PG_VERSION").write_text("9\n")
    with pytest.raises(Unavailable, match=r"^the embedded postgres did not start: .*log\)$"), embedded_servers(home):
        pass
    assert processes(home) == []
    assert (home / "postgres/data/PG_VERSION").read_text() == "9\n"


def test_a_home_that_is_a_file_names_the_setting(home):
    home.touch()
    with pytest.raises(BadInput, match="GANTRYCAST_HOME"), embedded_servers(home):
        pass
