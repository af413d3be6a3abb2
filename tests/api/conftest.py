from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app
from app.service.keys import create_key


@pytest.fixture(scope="session")
def connect():
    @contextmanager
    def connect(runtime):
        headers = {"Authorization": f"Bearer {create_key(runtime, 'operator')['key']}"}
        with TestClient(create_app(runtime), headers=headers) as client:
            client.catch_up = client.app_state["services"].transit.follower.follow
            yield client

    return connect


@pytest.fixture
def client(runtime, connect):
    with connect(runtime) as client:
        yield client
