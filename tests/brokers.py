"""Kafka for tests: librdkafka's mock cluster, or the broker in `GANTRYCAST_TEST_KAFKA`."""

import ctypes
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import confluent_kafka
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from app.settings import Settings

QUICK_FAILOVER = {"session_timeout_ms": 6000, "heartbeat_interval_ms": 200}  # the least that brokers allow by default


@dataclass(frozen=True)
class Broker:
    brokers: list[str]
    options: dict[str, Any]

    def configure(self, settings: Settings, **changes: Any) -> Settings:
        """The settings, pointed at this broker and at a new consumer group."""
        own = {"kafka_brokers": self.brokers, "kafka_options": self.options, "kafka_group": unique("group")}
        return settings.model_copy(update=own | changes)

    def variables(self) -> dict[str, str]:
        """The same for a subprocess."""
        return {
            "GANTRYCAST_KAFKA_BROKERS": ",".join(self.brokers),
            "GANTRYCAST_KAFKA_OPTIONS": json.dumps(self.options),
            "GANTRYCAST_KAFKA_GROUP": unique("group"),
        }

    def producer(self, **options: Any) -> closing[KafkaProducer]:
        return closing(KafkaProducer(**self._config(KafkaProducer), **options))

    def consumer(self, **options: Any) -> closing[KafkaConsumer]:
        return closing(KafkaConsumer(**self._config(KafkaConsumer), enable_auto_commit=False, **options))

    def new_topic(self) -> str:
        """Made by asking for it, which both the mock and a broker that creates topics on first use understand."""
        topic = unique("reads")
        with self.producer() as producer:
            assert len(producer.partitions_for(topic)) > 1, "the broker must give new topics several partitions"
        return topic

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's offset in each partition where it has one."""
        with self.consumer(group_id=group) as consumer:
            numbers = consumer.partitions_for_topic(topic)
            offsets = {number: consumer.committed(TopicPartition(topic, number)) for number in numbers}
        return {number: offset for number, offset in offsets.items() if offset is not None}

    def _config(self, client: Any) -> dict[str, Any]:
        config = {name: value for name, value in self.options.items() if name in client.DEFAULT_CONFIG}
        if "api_version" in config:
            config["api_version"] = tuple(config["api_version"])
        return config | {"bootstrap_servers": self.brokers}


class MockCluster:
    """One mock broker on loopback, driven through librdkafka's C interface, which can also take it down."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(confluent_kafka.cimpl.__file__)
        config = ctypes.c_void_p(self._call("conf_new"))
        self._call("conf_set", config, b"log_level", b"0", None, 0)
        self._client = ctypes.c_void_p(self._call("new", 0, config, None, 0))
        self._cluster = ctypes.c_void_p(self._call("mock_cluster_new", self._client, 1))
        self._call("mock_group_initial_rebalance_delay_ms", self._cluster, 0)
        address = ctypes.string_at(self._call("mock_cluster_bootstraps", self._cluster)).decode()
        self.broker = Broker([address], QUICK_FAILOVER | {"api_version": [2, 3]})

    @contextmanager
    def outage(self) -> Iterator[None]:
        self._call("mock_broker_set_down", self._cluster, 1)
        try:
            yield
        finally:
            self._call("mock_broker_set_up", self._cluster, 1)

    def close(self) -> None:
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._client)

    def _call(self, name: str, *arguments: object) -> int:
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return function(*arguments)


def unique(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def broker() -> Iterator[Broker]:
    if address := os.environ.get("GANTRYCAST_TEST_KAFKA"):
        options = json.loads(os.environ.get("GANTRYCAST_TEST_KAFKA_OPTIONS") or "{}")
        yield Broker(address.split(","), QUICK_FAILOVER | options)
    else:
        with closing(MockCluster()) as cluster:
            yield cluster.broker


@pytest.fixture
def topic(broker: Broker) -> str:
    """A new, empty topic with several partitions."""
    return broker.new_topic()


@pytest.fixture
def mock_cluster() -> Iterator[MockCluster]:
    """A cluster of the test's own, for what cannot be done to, or asked of, every broker."""
    with closing(MockCluster()) as cluster:
        yield cluster
