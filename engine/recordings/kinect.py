"""The .mkv of the Azure Kinect's recorder, which Orbbec's Femto cameras write too."""

from collections.abc import Container
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from ..errors import VCapError
from ..source import Source
from .images import in_metres
from .lens import Lens, brown_conrady
from .limits import check_sides
from .listing import Listing
from .matroska import Track, read_contents
from .pairing import pair_by_time
from .pixels import rows_of, unpack_color
from .reader import Reader, pinhole
from .registration import Registration
from .schema import Schema, Side, Three, parse
from .sources import parsing, read_file, read_part

CALIBRATION_FILE = "calibration.json"
COLOR_CODECS = {b"MJPG": "MJPEG", b"V_MJPEG": "MJPEG", b"NV12": "NV12", b"YUY2": "YUYV", b"BGRA": "BGRA8"}
DEPTH_CODEC = b"b16g"  # big-endian millimetres
UNTAGGED = bytes(4)  # FFmpeg drops the codec of a raw track when it trims a file
RAW_COLOR = {32: b"BGRA", 16: b"YUY2", 12: b"NV12"}  # by bits a pixel
NARROW_MODES = {(640, 576): (1024, 192, 180), (320, 288): (512, 96, 90)}  # the binned sensor's side, and the crop
REMEDY = "Copy or record it again."


class _Intrinsics(Schema):
    ModelParameters: Annotated[list[Annotated[float, Field(gt=-1e6, lt=1e6)]], Field(min_length=14)]
    ModelType: str = ""


class _Placement(Schema):
    Rotation: Annotated[list[float], Field(min_length=9, max_length=9)]  # row by row
    Translation: Three  # metres


class _Camera(Schema):
    Intrinsics: _Intrinsics
    Location: str
    MetricRadius: float = 0
    Rt: _Placement
    SensorWidth: Side
    SensorHeight: Side

    def lens(self, size: tuple[int, int]) -> Lens:
        """In the mode whose images have that size: the sensor scaled to their width and cropped evenly, or narrow."""
        cx, cy, fx, fy, *k, codx, cody, p2, p1 = self.Intrinsics.ModelParameters[:14]
        if size in NARROW_MODES and self.SensorWidth == self.SensorHeight:
            width, left, top = NARROW_MODES[size]
            height = float(width)
        else:
            width, height = size[0], size[0] * self.SensorHeight / self.SensorWidth
            left, top = 0, (height - size[1]) / 2  # type: ignore[assignment]
        K = pinhole(np.array([fx * width, fy * height, cx * width - left - 0.5, cy * height - top - 0.5]))
        cross = 1 if self.Intrinsics.ModelType.endswith("Rational6KT") else 2
        return Lens(
            size, K, brown_conrady(k[:3], p1, p2, k[3:], complex(codx, cody), cross), self.MetricRadius or np.inf
        )

    @property
    def camera_from_depth(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([np.reshape(self.Rt.Rotation, (3, 3)), self.Rt.Translation])
        return matrix


class _Information(Schema):
    Cameras: list[_Camera]


class _Calibration(Schema):
    CalibrationInformation: _Information


def is_kinect(path: Path) -> bool:
    """As against a plain video in Matroska."""
    contents = read_contents(path, frames=False)
    named = any(track.name in ("COLOR", "DEPTH", "IR") for track in contents.tracks.values())
    return named or CALIBRATION_FILE in contents.attachments or not contents.tracks


class KinectRecording(Reader):
    format = "Azure Kinect or Orbbec .mkv"

    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source, path)
        contents = read_contents(path)
        if not contents.tracks:
            raise VCapError(f"{path} is corrupt, or cut short before its first frame. {REMEDY}")
        tracks = list(contents.tracks.values())
        self._color, self._depth = (
            self._track(tracks, "COLOR", COLOR_CODECS),
            self._track(tracks, "DEPTH", [DEPTH_CODEC]),
        )
        color, depth = self._cameras(contents.attachments)
        lens = color.lens(self._color.size)
        self._register = Registration(path, lens, depth.lens(self._depth.size), color.camera_from_depth)

        colors, depths = (np.array(sorted(track.frames)).reshape(-1, 3) for track in (self._color, self._depth))
        interval = self._color.interval
        pairs = pair_by_time(colors[:, 0], depths[:, 0], interval)
        self._blocks = np.column_stack([colors[pairs[0], 1:], depths[pairs[1], 1:]]).astype(np.int64).tolist()
        times = colors[pairs[0], 0]
        if contents.is_cut:
            left = contents.duration - times[-1] if contents.duration and len(times) else -1
            lost = max(int(left / interval + 0.5) - 1, 0) if interval and 0 <= left < 1e6 else None
            self._note_cut(len(times), lost, exact=False)
        else:
            self._note_unpaired(len(colors), len(depths), len(times))
        self._set_times(times, interval and round(1 / interval, 2))
        self._set_lens(lens.size, lens.K)

    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        name, block, (width, height) = f"Frame {index} of {self.path}", self._blocks[index], self._depth.size
        color = unpack_color(read_part(self.path, *block[:2]), COLOR_CODECS[self._color.codec], name, self._color.size)
        with parsing(name):
            depth = rows_of(read_part(self.path, *block[2:]), height, 2 * width).view(">u2")
        return self._register(color, in_metres(depth))

    def _track(self, tracks: list[Track], name: str, codecs: Container[bytes]) -> Track:
        unnamed = [track for track in tracks if not track.name and track.codec in codecs]  # after remuxing
        track = next(iter([track for track in tracks if track.name == name] + unnamed), None)
        if track is None:
            raise VCapError(f"{self.path} has no {name} track. Record with both the colour and the depth camera on.")
        check_sides(f"The {name} track of {self.path}", *track.size)
        if track.codec == UNTAGGED and track.frames:
            bits = 8 * track.frames[0][2] // (track.size[0] * track.size[1])
            track.codec = DEPTH_CODEC if (name, bits) == ("DEPTH", 16) else RAW_COLOR.get(bits, UNTAGGED)
        if track.codec not in codecs:
            raise VCapError(
                f"The {name} track of {self.path} is in the codec {track.codec.decode(errors='replace')!r}, which the "
                "recorder does not write. Open the original recording."
            )
        return track

    def _cameras(self, attachments: dict[str, bytes]) -> tuple[_Camera, _Camera]:
        """Colour and depth."""
        data = next((data for name, data in attachments.items() if name.lower().endswith(".json")), None)
        data = attachments.get(CALIBRATION_FILE, data)
        if data is None:
            beside = Listing(self.path.parent).get(CALIBRATION_FILE)
            if beside is None:
                raise VCapError(f"{self.path} has no calibration. Put the sensor's {CALIBRATION_FILE} beside it.")
            data = read_file(beside)
            self._files.append(beside)
        name = f"The calibration of {self.path}"
        cameras = parse(_Calibration, data.rstrip(b"\0"), name, REMEDY).CalibrationInformation.Cameras
        places = {camera.Location.removeprefix("CALIBRATION_CameraLocation"): camera for camera in cameras}
        if not {"PV0", "D0"} <= places.keys():
            raise VCapError(f"{name} lacks the colour or the depth camera. {REMEDY}")
        return places["PV0"], places["D0"]
