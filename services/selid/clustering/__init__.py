"""AE chunking, feature hashing and prototype clusters. No I/O."""
