"""The hot path: read, cluster, score, decide, emit."""
