"""The topics and messages of a ROS 2 database, even when the file is cut short and SQLite refuses it."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from .limits import check_frames
from .sources import check_size, read_part

ROWS_A_FRAME = 30  # images, their metadata and a motion sensor's readings
LEAF = 0x0D  # the first byte of a page of rows. A page that continues a long row starts with a page number: 0
INTEGER_BYTES = {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by a column's type code

Row = tuple[int, int, int]  # a message's id, its topic's id and its time in nanoseconds


class Rows:
    """Of a whole database. It is opened as immutable, so that nothing is written beside it."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        tables = self._database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        self.topics: dict[int, str] = {}
        self.messages: list[Row] = []
        if {("topics",), ("messages",)} <= set(tables):  # a view of either name could run for ever
            self.topics = dict(self._database.execute("SELECT id, CAST(name AS TEXT) FROM topics"))
            (last,) = self._database.execute("SELECT max(rowid) FROM messages").fetchone()
            check_frames(path, (last or 0) // ROWS_A_FRAME)
            self.messages = self._database.execute("SELECT rowid, topic_id, timestamp FROM messages").fetchall()

    def read(self, message: int) -> bytes:
        with self._lock:
            try:
                with self._database.blobopen("messages", "data", message, readonly=True) as blob:
                    check_size(f"A message in {self._path}", len(blob))
                    return blob.read()
            except sqlite3.Error as error:
                raise ValueError("the message is damaged") from error


class SalvagedRows:
    """Found page by page, as SQLite's file format describes them: a cut can take the tree above all of them."""

    def __init__(self, path: Path) -> None:
        self._path, self._page = path, page_size(path)
        self._pages = path.stat().st_size // self._page
        self._cells: dict[int, tuple[int, int, int, int]] = {}  # offset and length in its page, the rest, its page
        self.topics: dict[int, str] = {}
        messages = {}
        for number, page in self._leaves():
            for slot in range(min(int.from_bytes(page[3:5]), self._page // 6)):
                try:
                    row, columns = self._cell(number, page, int.from_bytes(page[8 + 2 * slot : 10 + 2 * slot]))
                except (IndexError, KeyError, EOFError):
                    continue
                match columns:
                    case [_, bytes(name), bytes(), *_]:
                        self.topics[row] = name.decode(errors="replace")
                    case [_, int(topic), int(time), tuple(cell)]:
                        messages[row], self._cells[row] = (row, topic, time), cell  # type: ignore[assignment]
            check_frames(path, len(messages) // ROWS_A_FRAME)
        self.messages: list[Row] = sorted(messages.values())

    def read(self, message: int) -> bytes:
        offset, length, rest, number = self._cells[message]
        check_size(f"A message in {self._path}", length + rest)
        parts = [read_part(self._path, offset, length)]
        with self._path.open("rb") as file:
            while rest > 0:
                if not 0 < number <= self._pages:
                    raise EOFError
                file.seek((number - 1) * self._page)
                number = int.from_bytes(file.read(4))
                parts.append(file.read(min(rest, self._page - 4)))
                rest -= self._page - 4
        return b"".join(parts)

    def _leaves(self) -> Iterator[tuple[int, bytes]]:
        for first in range(0, self._pages, 1024):
            block = read_part(self._path, first * self._page, min(1024, self._pages - first) * self._page)
            for index, kind in enumerate(block[:: self._page]):
                if kind == LEAF:
                    yield first + index, block[index * self._page : (index + 1) * self._page]

    def _cell(self, number: int, page: bytes, at: int) -> tuple[int, list[object]]:
        """A row's id and columns: whole numbers, text as bytes, and for a blob, where it is."""
        size, at = _number(page, at)
        row, start = _number(page, at)
        local, least = size, (self._page - 12) * 32 // 255 - 23
        if size > self._page - 35:
            local = least + (size - least) % (self._page - 4)
            local = local if local <= self._page - 35 else least
        following = int.from_bytes(page[start + local : start + local + 4]) if local < size else 0
        if following + (size - local - 1) // (self._page - 4) > self._pages:  # a recorder only ever appends
            raise EOFError
        header, at = _number(page, start)
        value, columns = start + header, list[object]()
        while at < start + header and len(columns) < 4:
            code, at = _number(page, at)
            length = INTEGER_BYTES[code] if code < 12 else (code - 12) // 2
            if code < 12:
                columns.append(int.from_bytes(page[value : value + length], signed=True) + (code == 9))
            elif code % 2:
                columns.append(page[value : value + length])
            else:
                columns.append((number * self._page + value, max(start + local - value, 0), size - local, following))
            value += length
        return row, columns


def page_size(path: Path) -> int:
    size = int.from_bytes(read_part(path, 16, 2))
    if size != 1 and (size < 512 or size & (size - 1)):
        raise ValueError("not a page size")
    return 2**16 if size == 1 else size


def stated_length(path: Path) -> int:
    """The database's size in bytes, by its header."""
    return page_size(path) * int.from_bytes(read_part(path, 28, 4))


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A variable-length integer of up to 56 bits, and where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise EOFError
