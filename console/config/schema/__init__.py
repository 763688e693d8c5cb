"""The models that a configuration file is parsed into."""
