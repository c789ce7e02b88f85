"""From a tracked frame and a camera to a picture."""
