"""Small files that claim to hold gigabytes are refused before the memory is taken."""

import json
import sqlite3
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import closing

import pytest

from vcap.tests.recordings import writers

READ_ALL = """
import json, resource, sys
from pathlib import Path
from vcap.engine.errors import VCapError
from vcap.engine.recordings import open_recording, depthkit, folder, kinect, realsense, record3d, rosbag, rosdb
import OpenEXR
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
for path in sys.argv[1:]:
    try:
        open_recording(Path(path)).frame(0)
    except VCapError as error:
        print(json.dumps(str(error)))
"""


def patch(path, mark, skip, data):
    old = path.read_bytes()
    at = old.index(mark) + len(mark) + skip
    path.write_bytes(old[:at] + data + old[at + len(data) :])


def huge_png(source, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 16, 0, 0, 0, 0)
    patch(source.path / "depth/00000.png", b"\x1a\n", 4, header + zlib.crc32(header).to_bytes(4))


def huge_member(source, data):
    with zipfile.ZipFile(source.path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {"rgbd/0.depth": data}
    with zipfile.ZipFile(source.path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, member in members.items():
            archive.writestr(name, member)


def in_database(source, statement, *values):
    with closing(sqlite3.connect(source.path)) as database, database:
        database.execute(statement, values)


ZSTD_OF_8_GB = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", 2**33) + b"\1\0\0"
BOMBS = [
    ("open3d", lambda source: huge_png(source, 9000)),
    ("open3d", lambda source: huge_png(source, 60_000)),
    ("r3d", lambda source: huge_member(source, bytes(2**28 + 1))),
    ("r3d", lambda source: huge_member(source, b"bvx2\xff\xff\xff\xff" + bytes(40) + b"bvx$")),
    ("record3d_exr", lambda s: patch(s.path / "depth/0.exr", b"dataWindow\0box2i\0", 12, struct.pack("<ii", 9000, 47))),
    ("realsense_bag", lambda source: patch(source.path, b"size=", 0, b"\xff\xff\xff\xf0")),
    ("realsense_db3", lambda source: in_database(source, "UPDATE messages SET data = ?", ZSTD_OF_8_GB)),
    ("realsense_db3", lambda source: in_database(source, "INSERT INTO messages VALUES (99999999, 1, 0, '')")),
    ("kinect", lambda source: patch(source.path, b"\xb0\x81\x40", 0, b"\xba\x81\x00")),
]


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_each_is_refused_under_a_memory_cap(frames, tmp_path):
    paths = []
    for index, (name, enlarge) in enumerate(BOMBS):
        (tmp_path / str(index)).mkdir()
        enlarge(source := writers.WRITERS[name](tmp_path / str(index), frames[:2]))
        paths.append(source.path)
    said = subprocess.run([sys.executable, "-c", READ_ALL, *paths], capture_output=True, text=True, timeout=120)
    messages = list(map(json.loads, said.stdout.splitlines()))
    assert (len(messages), said.returncode) == (len(BOMBS), 0), said.stderr
    assert [message for message in messages if "the limit of" not in message] == []
