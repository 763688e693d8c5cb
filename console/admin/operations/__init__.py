"""Workers, logs, retention and erasure."""
