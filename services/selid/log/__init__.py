"""The log that services talk through, with its Kafka and embedded back ends."""
