"""A scene's recordings as files: whether they are still the ones that were tracked, and what a copy needs."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from .. import messages
from ..cache import copy_entry, default_cache, noting_entries
from ..contents import recording_key
from ..detection.own_mattes import matte_files
from ..errors import VCapError
from ..progress import Progress, silent
from ..recordings import Recording, open_recording


def open_take(sources: messages.Sources) -> Recording:
    take = open_recording(sources.take)
    if len(take) != sources.frames:
        raise VCapError(
            f"{sources.take} has {len(take)} frames, but had {sources.frames} when it was imported. "
            "Point the performer at the original recording, or import this one as a new take."
        )
    return take


def contents_key(recordings: Sequence[Recording], progress: Progress = silent) -> str:
    """Of a take and its bank. A performer's identity starts with it."""
    keys = [recording_key(recording, default_cache(), progress) for recording in recordings]
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()[:16]


def describe(request: messages.RecordingsRequest, progress: Progress) -> messages.Recordings:
    keys, files = [], list[Path]()
    for sources in request.cast:
        recordings = [open_take(sources), *([open_recording(sources.bank)] if sources.bank else [])]
        keys.append(contents_key(recordings, progress))
        for recording, choices in zip(recordings, (sources.choices, sources.bank_choices)):
            files += [*recording.files(), *(matte_files(choices.mattes, recording) if choices.mattes else ())]
        if request.cache:
            from .answers import capture_of

            with noting_entries() as used:
                capture_of(sources, progress)
            for folder in used:
                copy_entry(folder, request.cache)
    return messages.Recordings(keys, files)
