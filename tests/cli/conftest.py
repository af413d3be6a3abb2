import json
import os
import signal
import sys

import pytest

from workers.cli.main import main


@pytest.fixture
def run(env, monkeypatch, capfd):
    """Run a command in this process: its exit status, standard output and standard error."""
    monkeypatch.setattr(os, "environ", env)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gantrycast", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def objects(run):
    def objects(*arguments):
        status, out, err = run(*arguments, "--json")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return objects
