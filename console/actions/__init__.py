"""Every change of state: transaction, permission, audit row, wake-up. Shared by views and workers."""
