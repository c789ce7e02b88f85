"""A simulated RGBD sensor that films rigged people, for training and for tests.

The studio is in metres with Y up. The performer stands at the origin and faces +Z, where the sensor is.
"""

from .case import synthesize
from .settings import Settings, random_settings

__all__ = ["Settings", "random_settings", "synthesize"]
