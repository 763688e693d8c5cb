"""Pure rules. Nothing here reads the database, the network or the clock."""
