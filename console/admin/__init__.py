"""The web UI. `pages` and `navigation` hold what the apps register, and `discovery` imports them."""
