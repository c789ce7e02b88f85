"""librealsense's .db3: ROS 2 messages in SQLite, with its calibration as `key=value;` text."""

import re
import sqlite3
from bisect import bisect
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import zstandard

from .limits import MAX_FILE_BYTES
from .ros import Calibration, Fields, Image
from .sources import check_size, parsing
from .sqlite_rows import Rows, SalvagedRows, stated_length

ZSTD, PNG = b"\x28\xb5\x2f\xfd", b"\x89PNG"  # how such data starts


class Database:
    suffix = ".db3"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._ids: dict[str, list[int]] = defaultdict(list)
        self.arrivals: dict[str, list[float]] = defaultdict(list)
        with parsing(path, TypeError):
            self.share_kept: float | None = min(path.stat().st_size / max(stated_length(path), 1), 1)
            rows: Rows | SalvagedRows | None = None
            if self.share_kept == 1:
                with suppress(sqlite3.Error, UnicodeDecodeError):
                    rows = Rows(path)
                self.share_kept = 1 if rows else None
            self._rows = rows or SalvagedRows(path)
            for message, topic_id, nanoseconds in self._rows.messages:
                if topic := self._rows.topics.get(topic_id):
                    self._ids[topic].append(message)
                    self.arrivals[topic].append(nanoseconds / 1e9)

    def calibration(self, stream: str) -> Calibration:
        info, pose = self._pairs(self._ids[f"{stream}/camera_info"][0]), None
        if topic := next((topic for topic in self.arrivals if topic.startswith(f"{stream}/tf/")), None):
            placement, pose = self._pairs(self._ids[topic][0]), np.eye(4)
            pose[:3, :3] = np.reshape(_numbers(placement["rotation"], 9), (3, 3)).T
            pose[:3, 3] = _numbers(placement["translation"], 3)
        size, lens = (int(info["width"]), int(info["height"])), [info[key] for key in ("fx", "fy", "ppx", "ppy")]
        fps = int(self._pairs(self._ids[f"{stream}/info"][0])["fps"])
        return Calibration(size, _numbers(",".join(lens), 4), info["model"], _numbers(info["coeffs"], 5), fps, pose)

    def depth_unit(self, topic: str) -> float:
        return _numbers(self._message(self._ids[topic][0]).text(), 1)[0]

    def image(self, topic: str, index: int) -> Image:
        message = self._message(self._ids[topic][index])
        message.numbers("II"), message.text()
        if topic.endswith("/data"):
            image = message.image()
        elif packed := re.fullmatch(r"(\w+); zstd; (\d+)x(\d+) step=(\d+)", form := message.text()):
            image = Image(packed[1], self._unpacked(message.raw()), (int(packed[2]), int(packed[3])), int(packed[4]))
        elif packed := re.fullmatch(r"(\w+); zstd; size=\d+", form):  # a JPEG, from SDK 2.60 on
            image = Image(packed[1], self._unpacked(message.raw()))
        else:
            data = message.raw()
            image = Image("PNG", data[data.index(PNG, 0, 16) :])  # depth has twelve bytes in front
        return replace(image, unit=float(self._metadata(topic, index).get("depth_units", 0)))

    def stamp(self, topic: str, index: int) -> tuple[int, float]:
        metadata = self._metadata(topic, index)
        return int(metadata["Frame number"]), float(metadata["timestamp"]) / 1000

    def _metadata(self, topic: str, index: int) -> dict[str, str]:
        """It follows its image, unless the recorder was stopped between the two."""
        ids = self._ids.get(f"{topic.partition('/image/')[0]}/image/metadata", [])
        following = bisect(ids, self._ids[topic][index])
        return self._pairs(ids[following]) if following < len(ids) else {}

    def _pairs(self, message: int) -> dict[str, str]:
        return dict(pair.partition("=")[::2] for pair in self._message(message).text().split(";"))

    def _message(self, message: int) -> Fields:
        data = self._rows.read(message)
        return Fields(self._unpacked(data) if data.startswith(ZSTD) else data, aligned=True)

    def _unpacked(self, data: bytes) -> bytes:
        try:
            check_size(f"A message in {self._path}", zstandard.frame_content_size(data))
            return zstandard.decompress(data, MAX_FILE_BYTES)
        except zstandard.ZstdError as error:
            raise ValueError("the message is damaged") from error


def _numbers(text: str, count: int) -> tuple[float, ...]:
    """The SDK prints in its program's locale, so a decimal comma makes twice as many parts."""
    parts = text.split(",")
    if len(parts) == 2 * count:
        parts = [f"{whole}.{fraction}" for whole, fraction in zip(parts[::2], parts[1::2])]
    if len(parts) != count:
        raise ValueError(f"expected {count} numbers")
    return tuple(map(float, parts))
