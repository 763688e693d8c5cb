"""Users, groups, tokens and sessions."""
