"""kafka-python clients made from the settings, with each way of failing turned into one line."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from app.errors import BadInput, GantrycastError, Unavailable
from app.settings import Settings
from app.store.kafka.unpacking import limit_unpacking

T = TypeVar("T")

CLOSE_TIMEOUT_MS = 2000
SHARED_DEFAULTS = {
    "client_id": "gantrycast",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 5000,
    "metrics_enabled": False,
}
CONSUMER_DEFAULTS = {
    "allow_auto_create_topics": False,
    "metadata_max_age_ms": 15_000,  # how soon a new topic or partition is noticed
    "session_timeout_ms": 10_000,  # how soon a dead member's partitions move on
    "heartbeat_interval_ms": 1000,
    "fetch_min_bytes": 65_536,  # a light feed arrives in one fetch per wait, not one per message
    "fetch_max_wait_ms": 40,
}
PRODUCER_DEFAULTS = {"linger_ms": 5, "batch_size": 262_144, "max_block_ms": 15_000}

RESERVED = {
    "bootstrap_servers": "set kafka_brokers instead",
    "group_id": "set kafka_group instead",
    "enable_auto_commit": "offsets are committed only after their records are stored",
    "auto_commit_interval_ms": "offsets are committed only after their records are stored",
    "auto_offset_reset": "a new group starts at the oldest record, or at the feed's `start`",
    "max_poll_records": "batches size themselves",
    **dict.fromkeys(
        ["key_deserializer", "value_deserializer", "key_serializer", "value_serializer"], "messages are kept as bytes"
    ),
}
SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")

# Trying again cannot help with these: a setting or a permission must change.
REFUSALS = (
    errors.AuthorizationError,
    errors.FencedInstanceIdError,
    errors.IllegalSaslStateError,
    errors.IncompatibleBrokerVersion,
    errors.InconsistentGroupProtocolError,
    errors.InvalidGroupIdError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedCodecError,
    errors.UnsupportedSaslMechanismError,
    errors.UnsupportedVersionError,
)

client_log = logging.getLogger("kafka")
client_log.setLevel(logging.WARNING)  # at DEBUG it prints whole messages, plates included
logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)  # warns whenever another thread keeps it waiting
limit_unpacking()


def open_consumer(settings: Settings, group: str | None) -> KafkaConsumer:
    """A connected consumer that never commits or picks a position by itself. The caller closes it."""
    config = _config(settings, KafkaConsumer, CONSUMER_DEFAULTS)
    with _connecting(settings), ExitStack() as on_failure:

        def network(**options: Any) -> KafkaNetClient:
            """A consumer that fails to connect would leave this, and its thread, behind."""
            return on_failure.enter_context(closing(KafkaNetClient(**options)))

        fixed = {"group_id": group, "enable_auto_commit": False, "auto_offset_reset": "none", "kafka_client": network}
        consumer = _within(config["bootstrap_timeout_ms"], lambda: KafkaConsumer(**config | fixed))
        list_topics(consumer)  # proves that the addresses which the brokers advertise work too
        on_failure.pop_all()
    return consumer


def list_topics(consumer: KafkaConsumer) -> set[str]:
    return set(_within(consumer.config["bootstrap_timeout_ms"], consumer.topics))


def open_producer(settings: Settings) -> KafkaProducer:
    config = _config(settings, KafkaProducer, PRODUCER_DEFAULTS)
    open_consumer(settings, None).close()  # a producer that is given api_version does not try the brokers
    with _connecting(settings):
        return KafkaProducer(**config)


def explain(error: errors.KafkaError) -> GantrycastError:
    if isinstance(error, REFUSALS):
        return BadInput(f"Kafka refused: {error}")
    return Unavailable(f"Kafka failed: {error}")


def _config(settings: Settings, client: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """One table of options serves both kinds of client; each takes those it knows."""
    if not settings.kafka_brokers:
        raise BadInput("no Kafka broker is set: set GANTRYCAST_KAFKA_BROKERS to HOST:PORT")
    options = {name: _checked(name, value) for name, value in settings.kafka_options.items()}
    if str(options.get("security_protocol")).startswith("SASL") and "sasl_mechanism" not in options:
        raise BadInput("kafka_options: SASL needs a sasl_mechanism, such as PLAIN or SCRAM-SHA-512")
    known = {name: value for name, value in options.items() if name in client.DEFAULT_CONFIG}
    return {**SHARED_DEFAULTS, **defaults, **known, "bootstrap_servers": settings.kafka_brokers}


def _checked(name: str, value: object) -> object:
    """Messages never quote the value, which may be a password."""
    known = KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
    if name in RESERVED:
        raise BadInput(f"kafka_options cannot set {name}: {RESERVED[name]}")
    if name not in known:
        spelling = name.replace(".", "_")
        raise BadInput(f"kafka-python has no option {name}" + (f": write {spelling}" if spelling in known else ""))
    if name == "api_version":
        if not (isinstance(value, list | tuple) and value and all(isinstance(part, int) for part in value)):
            raise BadInput("kafka_options: api_version must be a list of numbers, such as [2, 8]")
        return tuple(value)
    if name == "security_protocol" and value not in SECURITY_PROTOCOLS:
        raise BadInput(f"kafka_options: security_protocol must be one of {', '.join(SECURITY_PROTOCOLS)}")
    if name.endswith("file") and not os.access(str(value), os.R_OK):
        raise BadInput(f"kafka_options: {name} is not a file that can be read")
    if isinstance(known[name], bool) and not isinstance(value, bool):
        raise BadInput(f"kafka_options: {name} must be true or false")
    if name.endswith(("_ms", "_bytes", "_size")) and not isinstance(value, int | float):
        raise BadInput(f"kafka_options: {name} must be a number")
    return value


@contextmanager
def _connecting(settings: Settings) -> Iterator[None]:
    """The client logs why each attempt failed but raises only a timeout, so the cause is taken from its log."""
    attempts = BufferingHandler(capacity=10_000)
    attempts.setLevel(logging.WARNING)
    client_log.addHandler(attempts)
    client_log.propagate = False
    try:
        yield
    except REFUSALS as error:
        raise explain(error) from error
    except errors.KafkaError as error:
        logged = [part for record in attempts.buffer for part in record.args or () if isinstance(part, Exception)]
        causes = [cause for cause in logged if not isinstance(cause, errors.KafkaTimeoutError)]
        cause = " ".join(str(causes[-1] if causes else error).split())
        raise Unavailable(f"cannot connect to Kafka at {', '.join(settings.kafka_brokers)}: {cause}") from error
    except (AssertionError, TypeError, ValueError) as error:
        raise BadInput(f"kafka_brokers or kafka_options: {error}") from error
    finally:
        client_log.propagate = True
        client_log.removeHandler(attempts)


def _within(timeout_ms: float, call: Callable[[], T]) -> T:
    """For calls in which the client would wait for ever for a silent broker."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(timeout_ms / 1000)
    except TimeoutError:
        raise errors.KafkaTimeoutError("no broker answered") from None
