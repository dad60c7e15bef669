"""The soak's Kafka client. It runs in the cluster's network, under a Python that has confluent-kafka.

BROKER create TOPIC...  creates the topics
BROKER feed RATE        sends orders and payments until its input closes, and prints how many of each
BROKER read TOPIC       prints the committed messages
"""

import json
import select
import sys
import time

import soak_rows
from confluent_kafka import (  # type: ignore[import-not-found]
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[import-not-found]

PARTITIONS = 4


def create(settings: dict[str, str], topics: list[str]) -> None:
    admin = AdminClient(settings)
    for created in admin.create_topics([NewTopic(topic, PARTITIONS, 1) for topic in topics]).values():
        created.result()


def feed(settings: dict[str, str], rate: int) -> None:
    errors = list[object]()
    reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: errors.append(error)}
    producer, since, sent = Producer({**settings, **reports, "enable.idempotence": True}), time.monotonic(), 0
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        while sent < rate * (time.monotonic() - since):
            producer.produce("orders", json.dumps(soak_rows.order(sent)), partition=sent % PARTITIONS)
            producer.produce("payments", json.dumps(soak_rows.payment(sent)), partition=sent % PARTITIONS)
            sent += 1
        producer.poll(0)
    if producer.flush(60) or errors:
        sys.exit(f"Kafka has not taken all rows: {errors[:3]}")
    print(sent)


def read(settings: dict[str, str], topic: str) -> None:
    reading = {"group.id": "check", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({**settings, **reading, "isolation.level": "read_committed"})
    unfinished = set(range(PARTITIONS))
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
    while unfinished:
        message = consumer.poll(60)
        if message is None or (message.error() and message.error().code() != KafkaError._PARTITION_EOF):
            sys.exit(f"cannot read {topic}: {message.error() if message is not None else 'no answer'}")
        if message.error():
            unfinished.discard(message.partition())
        else:
            print(message.value().decode())


def main() -> None:
    broker, verb, *arguments = sys.argv[1:]
    settings = {"bootstrap.servers": broker, "log_level": "2"}
    if verb == "create":
        create(settings, arguments)
    elif verb == "feed":
        feed(settings, int(arguments[0]))
    else:
        read(settings, arguments[0])


if __name__ == "__main__":
    main()
