"""The two ways of rendering a take, by name."""

from collections.abc import Callable

from .capture import Capture, prepare
from .paper.capture import PaperCapture, prepare_paper

AnyCapture = Capture | PaperCapture
PREPARE: dict[str, Callable[..., AnyCapture]] = {"surface": prepare, "paper": prepare_paper}
"""Each takes the same arguments."""
