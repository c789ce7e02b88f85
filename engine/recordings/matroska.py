"""An index of a Matroska file's frames, made without reading them, which a demuxer would.

The element ids are those of RFC 9559.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .limits import check_frames
from .sources import parsing, read_part

SEGMENT, CLUSTER, GROUP, INFO, TRACKS, ATTACHMENTS = 0x18538067, 0x1F43B675, 0xA0, 0x1549A966, 0x1654AE6B, 0x1941A469
CLUSTER_TIME, BLOCKS, TIME_SCALE, DURATION = 0xE7, (0xA3, 0xA1), 0x2AD7B1, 0x4489
TRACK, NUMBER, NAME, CODEC, CODEC_DATA, FRAME_TIME, VIDEO = 0xAE, 0xD7, 0x536E, 0x86, 0x63A2, 0x23E383, 0xE0
WIDTH, HEIGHT, RAW_FOURCC, FILE, FILE_NAME, FILE_DATA = 0xB0, 0xBA, 0x2EB524, 0x61A7, 0x466E, 0x465C
PEEK = 64  # bytes read at a time: a cluster's header and its time, or a block's header
ELEMENTS_A_FRAME = 100  # far more than a recorder writes; a file of nothing but tiny elements is refused


@dataclass
class Track:
    """A video track."""

    name: str
    codec: bytes  # a FourCC, or Matroska's own name
    size: tuple[int, int]
    interval: float | None  # seconds between frames
    frames: list[tuple[float, int, int]] = field(default_factory=list)  # seconds, offset and length


@dataclass
class Contents:
    tracks: dict[int, Track] = field(default_factory=dict)
    attachments: dict[str, bytes] = field(default_factory=dict)
    duration: float | None = None  # seconds; written when the recording ends
    is_cut: bool = False


def read_contents(path: Path, frames: bool = True) -> Contents:
    """Up to the end of the file, or to where it is cut short or damaged. Without `frames`, up to the first of them."""
    contents, scale, cluster_time, offset, length = Contents(), 1e-3, 0, 0, path.stat().st_size
    with parsing(path), path.open("rb", buffering=0) as file:
        count = 0
        while offset < length:
            if (count := count + 1) % 4096 == 0:
                check_frames(path, max([count // ELEMENTS_A_FRAME, *(len(t.frames) for t in contents.tracks.values())]))
            file.seek(offset)
            head = file.read(PEEK)
            try:
                kind, size, at = _header(head, 0)
            except (ValueError, IndexError):
                contents.is_cut = True
                break
            start = offset + at
            if kind in (SEGMENT, CLUSTER, GROUP):  # entered, since an unfinished file does not state their sizes
                contents.is_cut |= kind == SEGMENT and length < start + size and size + 1 != 1 << 7 * (at - 4)
                if kind == CLUSTER and not frames:
                    break
                offset = start
                continue
            if (offset := start + size) > length:
                contents.is_cut = True
            elif kind == CLUSTER_TIME:
                cluster_time = _whole(head[at : at + min(size, 8)])
            elif kind in BLOCKS and size > 4 and (track := contents.tracks.get(head[at] ^ 0x80)):
                ticks = cluster_time + int.from_bytes(head[at + 1 : at + 3], signed=True)
                track.frames.append((ticks * scale, start + 4, size - 4))
            elif kind == INFO:
                info = dict(_children(read_part(path, start, size)))
                scale = _whole(info.get(TIME_SCALE, b"")[:8]) / 1e9 or scale
                if ticks_long := info.get(DURATION):
                    contents.duration = struct.unpack(">f" if len(ticks_long) == 4 else ">d", ticks_long)[0] * scale
            elif kind == TRACKS:
                entries = [
                    dict(_children(data)) for key, data in _children(read_part(path, start, size)) if key == TRACK
                ]
                contents.tracks = {_whole(entry[NUMBER]): _track(entry) for entry in entries if VIDEO in entry}
            elif kind == ATTACHMENTS:
                files = [dict(_children(data)) for key, data in _children(read_part(path, start, size)) if key == FILE]
                contents.attachments = {_text(entry[FILE_NAME]): entry[FILE_DATA] for entry in files}
    return contents


def _track(entry: dict[int, bytes]) -> Track:
    video, codec = dict(_children(entry[VIDEO])), entry[CODEC].rstrip(b"\0")
    if codec == b"V_MS/VFW/FOURCC":
        codec = entry[CODEC_DATA][16:20]  # of a BITMAPINFOHEADER
    elif codec == b"V_UNCOMPRESSED":
        codec = video[RAW_FOURCC]
    size, interval = (_whole(video[WIDTH]), _whole(video[HEIGHT])), _whole(entry.get(FRAME_TIME, b"")) / 1e9
    return Track(_text(entry.get(NAME, b"")), codec, size, interval if 1e-3 < interval < 100 else None)


def _header(data: bytes, at: int) -> tuple[int, int, int]:
    """An element's id, its size and where its contents start. Each number's leading zero bits give its length."""
    middle = at + 9 - data[at].bit_length()
    end = middle + 9 - data[middle].bit_length()
    if middle - at > 4 or end - middle > 8 or end > len(data):
        raise ValueError("not an element")
    return int.from_bytes(data[at:middle]), int.from_bytes(data[middle:end]) ^ 1 << 7 * (end - middle), end


def _children(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, size, at = _header(data, at)
        yield kind, data[at : (at := at + size)]


def _whole(data: bytes) -> int:
    return int.from_bytes(data[:8])


def _text(data: bytes) -> str:
    return data.rstrip(b"\0").decode(errors="replace")
