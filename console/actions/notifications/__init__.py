"""Messages to channels and webhooks: `causes` writes the deliveries, and `dispatch` sends them."""
