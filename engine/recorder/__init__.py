"""Recording from a RealSense, through its optional SDK."""
