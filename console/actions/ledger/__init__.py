"""The gates' transactions, which write the ledger of calls."""
