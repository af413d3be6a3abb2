"""The API process."""

import gc
import socket

import uvicorn

from app.api.application import create_app
from app.errors import BadInput
from app.service.runtime import Runtime


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything slow is done, so that a port in use is reported at once."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port") from None


def make_server(runtime: Runtime) -> uvicorn.Server:
    """There is no access log, since paths hold plates."""
    config = uvicorn.Config(
        create_app(runtime),
        access_log=False,
        log_config=None,
        log_level="warning",
        lifespan="on",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    gc.freeze()  # keeps the collector from walking every imported module in the middle of a request
    return uvicorn.Server(config)
