"""Messages to channels and webhooks: `triggers` creates the deliveries, and `dispatch` sends them."""
