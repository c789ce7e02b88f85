"""Building the performer from a bank."""
