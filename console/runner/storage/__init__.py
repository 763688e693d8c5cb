"""Checkpoints, the store and recorded results, as the graph sees them. The worker holds the bytes."""
