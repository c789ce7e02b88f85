"""librealsense's .bag: a ROS 1 bag, read through the index that follows each chunk of messages.

A bag's own table of contents comes last, so it is the first thing that a cut file loses, and it is not used.
"""

import bz2
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import numpy as np

from ..parallel import WORKERS
from .limits import check_frames
from .poses import rigid
from .ros import Calibration, Fields, Image
from .sources import check_size, parsing, read_part

FIRST_RECORD = 13  # after the line that gives the version
MESSAGE, BAG, INDEX, CHUNK, CONNECTION = (bytes([op]) for op in (2, 3, 4, 5, 7))
LONGEST_HEADER = 2**12  # bytes
RECORDS_A_FRAME = 100  # far more than the SDK writes; a file of nothing but tiny records is refused

Entry = tuple[Any, ...]  # of the index: a connection, seconds, nanoseconds and an offset


class Record(NamedTuple):
    fields: dict[bytes, bytes]
    offset: int
    start: int  # of its data
    size: int


class Bag:
    suffix = ".bag"

    def __init__(self, path: Path) -> None:
        self._path, self._length = path, path.stat().st_size
        self._chunks: list[Record] = []
        self._topics: dict[bytes, str] = {}  # by connection
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)  # each message's chunk and offset
        self._unpacked = lru_cache(WORKERS + 1)(self._unpack)
        self.arrivals: dict[str, list[float]] = defaultdict(list)
        with parsing(path), path.open("rb", buffering=1024) as file:
            self._read_index(file)

    def calibration(self, stream: str) -> Calibration:
        info = self._message(f"{stream}/info/camera_info")
        _, _, (height, width), model = info.numbers("III"), info.text(), info.numbers("II"), info.text()
        coefficients = struct.unpack("<5d", info.raw(8 * info.numbers("I")[0])[:40].ljust(40, b"\0"))
        fx, _, cx, _, fy, cy = info.numbers("6d")
        pose = None
        if topic := next((topic for topic in self.arrivals if topic.startswith(f"{stream}/tf/")), None):
            values = np.array(self._message(topic).numbers("7d"))
            pose = rigid(values[3:], values[:3])
        fps = self._message(f"{stream}/info").numbers("I")[0]
        return Calibration((width, height), (fx, fy, cx, cy), model, coefficients, fps, pose)

    def depth_unit(self, topic: str) -> float:
        return self._message(topic).numbers("f")[0]

    def image(self, topic: str, index: int) -> Image:
        message = self._message(topic, index)
        message.numbers("III"), message.text()
        image = message.image()
        return replace(image, unit=message.numbers("f")[0]) if message.rest() else image

    def stamp(self, topic: str, index: int) -> tuple[int, float]:
        number, seconds, nanoseconds = self._message(topic, index).numbers("III")
        return number, seconds + nanoseconds / 1e9

    def _message(self, topic: str, index: int = 0) -> Fields:
        chunk, offset = self._places[topic][index]
        data = self._unpacked(chunk)
        for record in _records(BytesIO(data), offset):
            if record.fields[b"op"] == MESSAGE:  # its connection's record may come first
                return Fields(data[record.start : record.start + record.size])
        raise EOFError

    def _unpack(self, index: int) -> bytes:
        """As much of a chunk as the file holds. One that was still being written has no sizes yet."""
        chunk = self._chunks[index]
        size, compression = int.from_bytes(chunk.fields[b"size"], "little"), chunk.fields[b"compression"]
        check_size(f"A chunk of {self._path}", size)
        packed = read_part(self._path, chunk.start, min(chunk.size or 2**26, self._length - chunk.start))
        if compression == b"none":
            return packed
        unpacker = {b"lz4": lz4.frame.LZ4FrameDecompressor, b"bz2": bz2.BZ2Decompressor}[compression]()
        try:
            return unpacker.decompress(packed, max_length=(size or 2**26) + 1)  # one more reaches the checksum
        except (RuntimeError, OSError) as error:
            raise ValueError("the chunk is damaged") from error

    def _read_index(self, file: BinaryIO) -> None:
        records = _records(file, FIRST_RECORD)
        header = next(records, None)
        if header is None or header.fields[b"op"] != BAG:
            raise ValueError("the bag has no header")
        end, reached = int.from_bytes(header.fields[b"index_pos"], "little"), 0
        entries: list[Entry] = []  # of the latest chunk
        for count, record in enumerate(records):
            check_frames(self._path, count // RECORDS_A_FRAME)
            if record.fields[b"op"] == CHUNK:
                self._add(entries)
                self._chunks.append(record)
                entries = []
                if not record.size:
                    break
            elif record.fields[b"op"] == INDEX and self._chunks and record.start + record.size <= self._length:
                connection = record.fields[b"conn"]
                if connection not in self._topics:
                    self._topics[connection] = ""
                    self._walk_chunk()
                if _is_used(self._topics[connection]):
                    check_frames(self._path, record.size // 12)
                    file.seek(record.start)
                    entries += [(connection, *entry) for entry in struct.iter_unpack("<III", file.read(record.size))]
            else:
                break
            reached = min(record.start + record.size, self._length)
        self.share_kept = min(reached / end, 1) if end else None
        if self.share_kept != 1 and self._chunks:  # the last chunk's index is lost, in whole or in part
            entries = []
            with suppress(ValueError, LookupError):
                entries = self._walk_chunk()
        self._add(entries)

    def _walk_chunk(self) -> list[Entry]:
        """Learn the latest chunk's connections, and list its whole messages."""
        data, entries = self._unpacked(len(self._chunks) - 1), []
        for record in _records(BytesIO(data), 0):
            if record.fields[b"op"] == CONNECTION:
                self._topics[record.fields[b"conn"]] = record.fields[b"topic"].decode(errors="replace")
            elif record.fields[b"op"] == MESSAGE and record.start + record.size <= len(data):
                entries.append((record.fields[b"conn"], *struct.unpack("<II", record.fields[b"time"]), record.offset))
        return entries

    def _add(self, entries: list[Entry]) -> None:
        for connection, seconds, nanoseconds, offset in entries:
            if topic := self._topics.get(connection):
                self.arrivals[topic].append(seconds + nanoseconds / 1e9)
                self._places[topic].append((len(self._chunks) - 1, offset))
                check_frames(self._path, len(self._places[topic]) if topic.endswith("/image/data") else 0)


def _is_used(topic: str) -> bool:
    """Most of a bag's messages are the frames' metadata, and the motion sensor's."""
    return not topic.endswith(("/metadata", "/imu/data"))


def _records(file: BinaryIO, offset: int) -> Iterator[Record]:
    """Up to the first whose header is not whole."""
    while True:
        file.seek(offset)
        length = int.from_bytes(file.read(4), "little")
        if not 0 < length < LONGEST_HEADER or len(header := file.read(length + 4)) < length + 4:
            return
        fields, at = {}, 0
        while at < length:
            end = at + 4 + int.from_bytes(header[at : at + 4], "little")
            name, _, value = header[at + 4 : end].partition(b"=")
            fields[name], at = value, end
        if b"op" not in fields:
            return
        start, size = offset + length + 8, int.from_bytes(header[length:], "little")
        yield Record(fields, offset, start, size)
        offset = start + size
