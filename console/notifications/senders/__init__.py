"""Sending deliveries to channels and webhooks."""
