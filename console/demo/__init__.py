"""The reference agents, with the shop, sample web and stand-in model that they work on."""
