"""Quix Streams' Kinesis source, from STREAM to TOPIC at KAFKA_BROKERS."""

import os

from quixstreams import Application
from quixstreams.sources.community.kinesis import KinesisSource

PRODUCER = {
    # The same guarantees and codec as Sluicebox.
    "acks": "all",
    "enable.idempotence": True,
    "compression.type": "lz4",
    "enable.metrics.push": False,
    # Python makes records slowly, so a batch needs time to fill.
    "linger.ms": 100,
}


def main() -> None:
    topic = os.environ["TOPIC"]
    app = Application(
        broker_address=os.environ["KAFKA_BROKERS"],
        consumer_group=topic,
        producer_extra_config=PRODUCER,
        loglevel="WARNING",
    )
    source = KinesisSource(
        stream_name=os.environ["STREAM"],
        auto_offset_reset="earliest",
        # The most that Kinesis gives in one reply.
        max_records_per_shard=10_000,
    )
    # With no dataframe, nothing reads the topic back.
    app.add_source(source, app.topic(topic, key_serializer="str", value_serializer="bytes"))
    app.run()


if __name__ == "__main__":
    main()
