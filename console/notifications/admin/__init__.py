"""The pages of channels, webhook hosts and deliveries."""
