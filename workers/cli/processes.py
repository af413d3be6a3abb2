"""The long-running processes."""

import logging
import os
import sys
from typing import Annotated

import typer

from workers.cli.common import get_settings, opened, start_logging, stop_on_signal

log = logging.getLogger(__name__)
commands = typer.Typer()
Port = Annotated[int, typer.Option(min=0, max=65535)]


@commands.command()
def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
) -> None:
    """Answer over HTTP."""
    _for_small_batches()
    from workers.lookout import outlook_aside
    from workers.server import listen, make_server

    start_logging()
    with listen(host, port) as listener, opened() as runtime, outlook_aside(runtime):
        server = make_server(runtime)
        log.info("Listening on http://%s:%d for requests", host, listener.getsockname()[1])
        server.run([listener])


@commands.command()
def consume(
    topic: Annotated[list[str] | None, typer.Option(help="May be repeated; else the setting kafka_topics.")] = None,
    start: Annotated[str | None, typer.Option(help="Where a new consumer group begins; else the oldest.")] = None,
) -> None:
    """Store reads from Kafka, as a member of a consumer group."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # the pipeline has its own threads
    _for_small_batches()
    from app.service.alerts.outbox import check_topic
    from app.service.ingest import Ingest
    from app.service.processes import present
    from app.service.runtime import open_runtime
    from app.service.times import to_datetime, to_micros
    from workers import consumer
    from workers.watcher import watched_aside

    start_logging()
    settings = get_settings()
    settings = settings.model_copy(update={"kafka_topics": topic or settings.kafka_topics})
    check_topic(settings, settings.kafka_topics)
    since = to_datetime(to_micros(start, settings.timezone)) if start else None
    with open_runtime(settings) as runtime, watched_aside(runtime):
        stop, beside = stop_on_signal(), present(runtime, "consume")
        consumer.consume(settings, Ingest(runtime), settings.kafka_topics, stop, since, beside)


@commands.command()
def nightly() -> None:
    """Rebuild on schedule, and run the jobs that the API queues."""
    from app.service.alerts.watch import attending
    from workers.nightly import run_nightly

    start_logging()
    with opened() as runtime, attending(runtime):
        run_nightly(runtime, stop_on_signal())


def _for_small_batches() -> None:
    os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")  # the streaming engine is slow to start
    sys.setswitchinterval(0.001)  # a thread gives up the interpreter at every step, and must get it back soon
