"""A recording's sound, as a file for an editor."""

import wave
from io import BytesIO
from pathlib import Path

import av

from ..files import atomic
from .recording import Recording
from .sources import corrupt


def write_sound(recording: Recording, path: Path) -> bool:
    """Write a WAV file that starts and ends with the recording's frames. False, and no file, if it is silent."""
    sound = recording.sound()
    if sound is None:
        return False
    media = BytesIO(sound.media) if isinstance(sound.media, bytes) else sound.media.open("rb")
    try:
        with media, av.open(media, "r") as container, atomic(path) as scratch, wave.open(str(scratch), "wb") as out:
            stream = container.streams.audio[0]
            channels, rate = min(stream.codec_context.channels, 2), stream.codec_context.sample_rate
            resampler = av.AudioResampler("s16", "mono" if channels == 1 else "stereo", rate)
            out.setparams((channels, 2, rate, 0, "NONE", ""))
            begin = round(sound.start * rate)
            end = begin + round((recording.times[-1] + 1 / recording.fps) * rate)
            at = 0
            for block in (block for frame in container.decode(stream) for block in resampler.resample(frame)):
                out.writeframes(block.to_ndarray().reshape(-1, channels)[max(begin - at, 0) : end - at].tobytes())
                if (at := at + block.samples) >= end:
                    break
    except (av.FFmpegError, IndexError, ValueError, wave.Error) as error:
        raise corrupt(f"The sound of {recording.path}") from error
    return True
