"""How to reach Kafka. Apart from the back end, so that reading settings loads no client."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class KafkaOptions:
    bootstrap: str
    alerts_topic: str = "alerts"
    prefix: str = "selid"
    partitions: int = 6
    replication: int = -1  # -1 is the broker's default
    transactions: bool = True
    retention_days: float = 7
    # Any librdkafka setting. It holds secrets, so it is never shown.
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
