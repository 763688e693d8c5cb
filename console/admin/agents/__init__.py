"""The settings of agents, their tools and their models."""
