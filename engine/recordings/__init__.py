"""RGBD recordings: one reader per format, and a writer of folders."""

from dataclasses import replace
from pathlib import Path

from ..files import unreadable
from ..source import Source
from .excerpt import Excerpt
from .recognise import recognise
from .recording import Frame, Recording

__all__ = ["Frame", "Recording", "Source", "open_recording"]


def open_recording(source: Path | Source) -> Recording:
    """Open a recording of any format, given by its file, by its folder, or by any file in that folder."""
    source = source if isinstance(source, Source) else Source(source)
    try:
        whole = recognise(replace(source, start=0, stop=None))
    except OSError as error:
        raise unreadable(error.filename or source.path, error) from error
    return whole if source.start == 0 and source.stop in (None, len(whole)) else Excerpt(whole, source)
