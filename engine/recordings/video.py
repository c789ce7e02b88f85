"""Colour from a video file, by frame number."""

import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from ..errors import VCapError
from ..parallel import WORKERS
from .limits import MAX_SIDE, check_frames, check_sides
from .recording import Sound
from .sources import corrupt, parsing

CONTAINERS = "mov,matroska,avi"  # a playlist under a video's name must not make FFmpeg open other files or hosts
KEPT = 2 * WORKERS + 2  # decoded frames, since threads ask for neighbours out of order


class Video:
    """A rotation flag is ignored, as depth has none. `as_stored` includes the frames that an edit list hides."""

    def __init__(self, path: Path, as_stored: bool = False) -> None:
        self.path, self._lock = path, threading.Lock()
        options = {"format_whitelist": CONTAINERS, "max_pixels": str(MAX_SIDE**2), "ignore_editlist": f"{as_stored:d}"}
        try:
            self._container = av.open(f"file:{path}", options=options)
            self._stream = stream = self._container.streams.video[0]
            self.size = stream.codec_context.width, stream.codec_context.height
        except (av.FFmpegError, IndexError, AttributeError) as error:
            raise VCapError(
                f"{path} is not a video that can be read. If it was cut short, its index is lost, and every frame "
                "with it. Copy or export it again."
            ) from error
        check_sides(path, *self.size)
        check_frames(path, stream.frames)
        with parsing(path, av.FFmpegError, TypeError):
            stamps, keys, hidden = self._index()
            self._stamps, self._keys = np.unique(stamps), np.unique(keys or stamps[:1])
            self.times = self._stamps * float(stream.time_base or 0)
            self.fps = float(stream.guessed_rate or 0) or None
            self.lost = max(stream.frames - hidden - len(self._stamps), 0)
            stream.codec_context.thread_type = "AUTO"
        if not len(self):
            raise corrupt(path)
        self._decoded: Iterator[av.VideoFrame] = iter(())
        self._recent: deque[av.VideoFrame] = deque(maxlen=KEPT)

    def __len__(self) -> int:
        return len(self._stamps)

    def sound(self, first: int = 0) -> Sound | None:
        """For a recording that starts at the frame `first`."""
        if not self._container.streams.audio:
            return None
        track = self._container.streams.audio[0]
        return Sound(self.path, max(self.times[first] - float((track.start_time or 0) * (track.time_base or 0)), 0))

    def color(self, index: int) -> np.ndarray:
        """[H, W, 3] uint8 RGB."""
        with parsing(f"Frame {index} of {self.path}", av.FFmpegError, TypeError):
            with self._lock:
                frame = self._find(int(self._stamps[index]))
            if (frame.width, frame.height) != self.size:
                raise ValueError("the size changes")
            converter = av.video.reformatter.VideoReformatter()  # a frame's own is not safe between threads
            return converter.reformat(frame, format="rgb24", interpolation="BICUBIC", threads=1).to_ndarray()

    def _index(self) -> tuple[list[int], list[int], int]:
        """The times of the whole frames and of the key frames, and how many frames are hidden."""
        stream, length = self._stream, self.path.stat().st_size
        entries = stream.index_entries
        if len(entries) == stream.frames > 0 and not stream.codec_context.has_b_frames:  # no need to read the file
            whole = [entry for entry in entries if entry.pos + entry.size <= length]
            stamps = [entry.timestamp for entry in whole if not entry.is_discard]
            shift = next(self._container.demux(stream)).pts - entries[0].timestamp  # type: ignore[operator]
            keys = [entry.timestamp + shift for entry in whole if entry.is_keyframe]
            return [stamp + shift for stamp in stamps], keys, len(whole) - len(stamps)
        stamps, keys, hidden, last = [], [], 0, None
        for packet in self._container.demux(stream):
            if packet.is_corrupt or not packet.size:
                break
            stamp, last = (packet.dts if packet.pts is None else packet.pts) or 0, packet
            keys += [stamp] * packet.is_keyframe
            stamps += [stamp] * (not packet.is_discard)
            hidden += packet.is_discard
            check_frames(self.path, len(stamps))
        if last and last.duration and len(stamps) + hidden < stream.frames:
            # Frames are stored out of order, so some that show before the last few may be missing.
            stamps.sort()
            gaps = np.flatnonzero((np.diff(stamps) > 1.5 * last.duration) & (np.array(stamps[1:]) > last.dts))
            stamps = stamps[: gaps[0] + 1] if len(gaps) else stamps
        return stamps, keys, hidden

    def _find(self, stamp: int) -> av.VideoFrame:
        for frame in self._recent:
            if frame.pts == stamp:
                return frame
        key = max(int(np.searchsorted(self._keys, stamp, "right")) - 1, 0)
        at = self._recent[-1].pts if self._recent else None
        onward = at is not None and at < stamp and np.diff(np.searchsorted(self._stamps, [at, self._keys[key]])) < KEPT
        # A seek can land late, since containers index frames by when they are decoded.
        for start in [None] * bool(onward) + [self._keys[key], self._keys[max(key - 1, 0)] - 1]:
            if start is not None:
                self._recent.clear()
                self._container.seek(int(start), stream=self._stream)
                self._decoded = self._decode()
            for frame in self._decoded:
                self._recent.append(frame)
                if frame.pts == stamp and not frame.is_corrupt:
                    return frame
                if frame.pts is None or frame.pts >= stamp:
                    break
        raise ValueError("the frame cannot be decoded")

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(self._stream):
            if not packet.is_corrupt:  # the last one of a cut file
                yield from packet.decode()
