"""A ZIP file's members, even when the file is cut short and has lost its directory."""

import struct
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import VCapError
from .limits import MAX_FILE_BYTES, check_frames
from .sources import check_size, corrupt, parsing, read_part

HEADER = struct.Struct("<4s2xHH4xIIIHH")  # mark, flags, method, checksum, packed size, size, name and extra lengths
MEMBER, TRAILER, SIZES_FOLLOW, WIDE = b"PK\3\4", b"PK\7\x08", 8, 0xFFFFFFFF
FILES_A_FRAME = 3


class Member(NamedTuple):
    offset: int  # of its header
    method: int
    checksum: int
    packed: int
    size: int


class Archive:
    def __init__(self, path: Path) -> None:
        self.path, self.is_cut = path, False
        tail = read_part(path, max(path.stat().st_size - 2**10, 0), 2**10)
        if (end := tail.rfind(b"PK\6\6")) >= 0:  # more than 65,535 members; zipfile would list them all first
            check_frames(path, int.from_bytes(tail[end + 32 : end + 40], "little") // FILES_A_FRAME - 1)
        try:
            with zipfile.ZipFile(path) as archive:
                self.members = {
                    info.filename: Member(
                        info.header_offset, info.compress_type, info.CRC, info.compress_size, info.file_size
                    )
                    for info in archive.infolist()
                }
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            with parsing(path), path.open("rb") as file:
                self.members, self.is_cut = self._walk(file), True

    def read(self, name: str) -> bytes:
        """Any thread may call it."""
        member, label = self.members[name], f"{name} in {self.path}"
        check_size(label, member.size)
        if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise VCapError(f"{label} is packed in an unusual way. Unzip the file, and open its folder.")
        with parsing(label, zlib.error):
            *_, name_length, extra_length = HEADER.unpack(read_part(self.path, max(member.offset, 0), HEADER.size))
            data = read_part(self.path, member.offset + HEADER.size + name_length + extra_length, member.packed)
            if member.method == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        if zlib.crc32(data) != member.checksum:
            raise corrupt(label)
        return data

    def _walk(self, file: BinaryIO) -> dict[str, Member]:
        """The whole members, by the header in front of each."""
        members, offset, length = {}, 0, self.path.stat().st_size
        for count in range(length // HEADER.size):
            check_frames(self.path, count // FILES_A_FRAME - 1)
            file.seek(offset)
            if not (header := file.read(HEADER.size)).startswith(MEMBER) or len(header) < HEADER.size:
                break
            _, flags, method, checksum, packed, size, name_length, extra_length = HEADER.unpack(header)
            name, extra = file.read(name_length).decode(errors="replace"), file.read(extra_length)
            start, trailer = file.tell(), 0
            if flags & SIZES_FOLLOW:
                if (found := _trailer(file)) is None:
                    break
                checksum, packed, size, trailer = found
            elif packed == WIDE and len(extra) >= 20:
                size, packed = struct.unpack_from("<QQ", extra, 4)
            if start + packed > length:
                break
            members[name], offset = Member(offset, method, checksum, packed, size), start + packed + trailer
        return members


def _trailer(file: BinaryIO) -> tuple[int, int, int, int] | None:
    """The checksum and the sizes that follow a member's data, and their own length; None if the file ends first."""
    data, at = bytearray(), 0
    while len(data) < MAX_FILE_BYTES and (more := file.read(2**16)):
        data += more
        while 0 <= (found := data.find(TRAILER, at)) <= len(data) - 28:
            wide = data[found + 16 : found + 18] != b"PK"
            checksum, packed, size = struct.unpack_from("<IQQ" if wide else "<III", data, found + 4)
            if packed == found:
                return checksum, packed, size, 24 if wide else 16
            at = found + 1
        at = max(at, len(data) - 28)
    return None
