"""Every change of state: transaction, permission, audit row, wake-up. Edges and workers share these."""
