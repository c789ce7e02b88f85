"""RGBD recordings: one reader per format, and a writer of folders."""

from pathlib import Path

from ..errors import VCapError
from .folder import FolderRecording, find_root
from .record3d import Record3DRecording
from .recording import Frame, Recording
from .sources import unreadable

__all__ = ["Frame", "Recording", "open_recording"]


def open_recording(path: Path) -> Recording:
    """Open a Record3D .r3d file, or a folder recording given by the folder or by any file in it."""
    try:
        if not path.exists():
            raise VCapError(f"{path} does not exist. Check the path; a recording is a folder or a Record3D .r3d file.")
        if path.is_file() and path.suffix.lower() == ".r3d":
            return Record3DRecording(path)
        return FolderRecording(find_root(path))
    except OSError as error:
        raise unreadable(error.filename or path, error) from error
