"""Building the engine's environment, and checking it."""
