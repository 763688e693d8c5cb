"""Writing deliveries, and recording how they went."""
