"""The pages of channels, webhook hosts and deliveries. Importing a module registers its pages."""

from console.notifications.admin import channels, deliveries

__all__ = ["channels", "deliveries"]
