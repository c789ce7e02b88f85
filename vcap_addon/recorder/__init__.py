"""Recording from a RealSense."""
