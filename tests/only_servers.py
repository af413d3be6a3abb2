"""A pytest plugin (`-p tests.only_servers`) that keeps only the tests whose servers can be swapped for others."""

import pytest


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if {"servers", "broker"} & set(getattr(item, "fixturenames", ()))]
