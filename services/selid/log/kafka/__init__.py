"""The log on Apache Kafka."""

from selid.log.kafka.log import KafkaLog

__all__ = ["KafkaLog"]
