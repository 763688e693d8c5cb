"""An app written for a stock Django site, which knows nothing of roles."""
