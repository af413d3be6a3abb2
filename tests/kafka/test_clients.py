import logging
import socket
from datetime import UTC, datetime

import pytest
from kafka import KafkaConsumer
from kafka.structs import OffsetAndTimestamp

from app.errors import BadInput, NotFound, Unavailable
from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.settings import Settings
from app.store.kafka import peek, produce


@pytest.fixture
def connected(broker) -> Settings:
    return broker.configure(Settings())


def with_options(settings: Settings, **options: object) -> Settings:
    return settings.model_copy(update={"kafka_options": settings.kafka_options | options})


def numbered(topic: str, count: int) -> list[tuple[str, bytes, bytes]]:
    return [(topic, b"key %d" % number, b"value %d" % number) for number in range(count)]


def test_what_is_produced_can_be_peeked_at_with_its_places(connected, topic):
    records = numbered(topic, 50)
    assert produce(connected, iter(records)) == 50
    sample = peek(connected, topic, limit=1000)
    assert sorted(sample.values) == sorted(value for _, _, value in records)
    assert len(set(zip(sample.partitions, sample.offsets, strict=True))) == 50
    assert len(peek(connected, topic, limit=7)) == 7


def test_peeking_at_an_empty_topic_gives_nothing(connected, topic):
    assert len(peek(connected, topic, limit=5)) == 0


def test_peeking_at_an_unknown_topic_does_not_create_it(broker, connected):
    with pytest.raises(NotFound, match="no topic misspelt"):
        peek(connected, "misspelt", limit=5)
    with broker.consumer() as consumer:
        assert "misspelt" not in consumer.topics()


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics_are_read(mock_cluster, codec):
    settings = with_options(mock_cluster.broker.configure(Settings()), compression_type=codec)
    topic, value = mock_cluster.broker.new_topic(), b"gantry " * 1000
    produce(settings, [(topic, b"key", value)] * 3)
    assert peek(settings, topic, limit=5).values == [value] * 3


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_batch_that_unpacks_past_the_limit_comes_packed_and_hides_no_other(broker, mock_cluster, monkeypatch, codec):
    broker = broker if codec == "gzip" else mock_cluster.broker  # an old one has only gzip, in another format
    monkeypatch.setattr("app.store.kafka.unpacking.MAX_UNPACKED_BYTES", 100_000)
    settings, topic = broker.configure(Settings()), broker.new_topic()
    for value in (b"before" * 99, b" " * 500_000, b"after" * 99):
        produce(with_options(settings, compression_type=codec), [(topic, b"key", value)])
    sample = peek(settings, topic, limit=5)
    assert (sample.values[::2], sample.offsets) == ([b"before" * 99, b"after" * 99], [0, 1, 2])
    [reject] = Parser(Mapping(), settings.timezone).messages(sample.values[1:2], topic, [0], [1]).rejects
    assert (reject.raw, "too large to unpack" in reject.reason) == (sample.values[1], True)
    assert len(reject.raw) < 10_000


def test_a_failed_send_is_raised(connected, topic):
    with pytest.raises(BadInput, match="TooLarge"):
        produce(with_options(connected, max_request_size=1000), [(topic, b"key", bytes(2000))])


def test_a_feeds_starting_time_is_in_the_services_zone_and_can_be_overridden(mock_cluster, monkeypatch):
    asked = []
    look_up = KafkaConsumer.offsets_for_times

    def recording(consumer, times, timeout_ms):
        asked.extend(set(times.values()))
        found = look_up(consumer, times, timeout_ms)
        return dict.fromkeys(found, OffsetAndTimestamp(8, 0, -1))  # the mock keeps no index of times

    monkeypatch.setattr(KafkaConsumer, "offsets_for_times", recording)
    topic = mock_cluster.broker.new_topic()
    settings = mock_cluster.broker.configure(Settings(), feeds={topic: Mapping(start=datetime(1970, 1, 1, 8, 0, 1))})
    with mock_cluster.broker.producer() as producer:
        for partition in producer.partitions_for(topic):
            for _ in range(10):
                producer.send(topic, b"filler", partition=partition)
    assert min(peek(settings, topic, limit=100).offsets) == 8
    peek(settings, topic, limit=1, start=datetime(1970, 1, 1, 0, 0, 2, tzinfo=UTC))
    assert asked == [1000, 2000]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"enable_auto_commit": True}, "committed only after"),
        ({"auto_offset_reset": "latest"}, "`start`"),
        ({"group_id": "other"}, "kafka_group"),
        ({"sasl.mechanism": "PLAIN"}, "write sasl_mechanism"),
        ({"sasl_pasword": "hunter2"}, "no option sasl_pasword"),
        ({"api_version": "2.8"}, "list of numbers"),
        ({"security_protocol": "TLS"}, "SASL_SSL"),
        ({"security_protocol": "SASL_SSL"}, "needs a sasl_mechanism"),
        ({"ssl_cafile": "missing.pem"}, "ssl_cafile is not a file"),
        ({"session_timeout_ms": "long"}, "must be a number"),
        ({"ssl_check_hostname": "false"}, "true or false"),
        ({"isolation_level": "strict"}, "isolation_level"),
    ],
)
def test_a_wrong_option_is_refused_in_one_line_that_holds_no_secret(connected, options, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        peek(with_options(connected, **options), "any", limit=1)
    assert "\n" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_having_no_broker_names_the_setting():
    with pytest.raises(BadInput, match="GANTRYCAST_KAFKA_BROKERS"):
        produce(Settings().model_copy(update={"kafka_brokers": []}), [])


@pytest.mark.parametrize("options", [{}, {"api_version": [2, 3]}])
def test_an_unreachable_broker_is_one_line_and_no_log(options, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        settings = Settings(kafka_brokers=[address], kafka_options=options | {"bootstrap_timeout_ms": 2000})
        with pytest.raises(Unavailable, match=f"^cannot connect to Kafka at {address}: .*ECONNREFUSED$"):
            produce(settings, [("any", b"key", b"value")])
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize(
    ("options", "first_bytes"),
    [({"client_id": "toll-centre-7"}, b"toll-centre-7"), ({"security_protocol": "SSL"}, b"\x16\x03")],
    ids=["client id", "TLS handshake"],
)
def test_options_reach_the_wire(options, first_bytes):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(Unavailable):
            peek(Settings(kafka_brokers=[address], kafka_options=options | {"bootstrap_timeout_ms": 2000}), "any", 1)
        with listener.accept()[0] as connection:
            assert first_bytes in connection.recv(4096)
