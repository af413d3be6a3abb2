"""The manual's `sh` blocks, run in one shell: the README's, and then each page's from where it ends."""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

from tests.docs.manual import DOCS, README, RUN, Block, blocks

PATIENCE_SECONDS = 900  # only ends a test that would otherwise hang

PRELUDE = """
set -euo pipefail
trap 'kill $(jobs -p) 2> /dev/null; wait' EXIT
curl() {
    command curl --noproxy '*' --no-progress-meter --fail-with-body --retry 60 --retry-delay 1 --retry-connrefused "$@"
}
"""
# A reader takes longer to get to the next page than the consumer, started last, takes to catch up.
CATCH_UP = Block(
    "catch-up",
    RUN,
    """until status=$(gantrycast feed status --json) && [[ $status == *'"lag":0,"lag_measured"'* ]]; do
        kill -0 $!
        sleep 2
    done""",
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def script(logs):
    """Each block writes to a file of its own. A page has its own subshell, so that what it sets ends with it."""

    def logged(some):
        return "".join(f"{{\n{block.text}\n}} &> {shlex.quote(str(logs / block.place))}\n" for block in some)

    pages = "".join(f"(\n{logged(some)})\n" for page in DOCS if (some := blocks(page, RUN)))
    return PRELUDE + logged([*blocks(README, RUN), CATCH_UP]) + pages


def run(text, home, broker):
    """Only the addresses differ from the manual's."""
    path = home / "manual.sh"
    path.write_text(text.replace("localhost:9092", broker.brokers[0]).replace("8000", str(free_port())), "utf-8")
    env = os.environ | {
        "HOME": str(home),
        "XDG_DATA_HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "GANTRYCAST_KAFKA_OPTIONS": json.dumps(broker.options),
    }
    with subprocess.Popen(["bash", path], cwd=home, env=env, stdin=subprocess.DEVNULL) as shell:
        try:
            return shell.wait(PATIENCE_SECONDS)
        finally:
            shell.terminate()


def test_the_manuals_commands_run_and_show_what_it_says(tmp_path, mock_cluster):
    logs = tmp_path / "logs"
    logs.mkdir()

    status = run(script(logs), tmp_path, mock_cluster.broker)

    every = [*blocks(README, RUN), CATCH_UP, *(block for page in DOCS for block in blocks(page, RUN))]
    begun = {block: (logs / block.place).read_text("utf-8") for block in every if (logs / block.place).exists()}
    last = list(begun)[-1]
    assert status == 0, f"{last.place}\n{last.text}\n{begun[last]}"
    assert list(begun) == every

    def printed(command):
        return next(output for block, output in begun.items() if command in block.text)

    assert "皖A12345_0" in printed("predict today.csv") and "收费站" in printed("predict today.csv")
