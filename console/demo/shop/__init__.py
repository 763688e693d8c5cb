"""The demo shop, which stands for a system outside the console."""
