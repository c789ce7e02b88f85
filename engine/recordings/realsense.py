"""RealSense recordings, as librealsense writes them in either container."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..source import Source
from .images import decode_color, decode_depth, in_metres
from .lens import Distortion, Lens, brown_conrady, fisheye
from .limits import check_frames, check_sides
from .pairing import pair_by_time
from .pixels import rows_of, unpack_color
from .reader import Reader, pinhole
from .registration import Registration
from .ros import Calibration, Container
from .sources import parsing
from .stamps import exposure_times, on_one_clock

IMAGES = re.compile(r"(/device_\d+/sensor_\d+/([A-Za-z]+)_\d+)/image/data(?:/compressed(?:Depth)?)?")
ROS_ENCODINGS = {"MONO16": "Z16", "8UC1": "Y8", "16UC1": "Y16", "MONO8": "RAW8", "YUV422": "UYVY"}
DEPTH_TYPES = {"Z16": "<u2", "Y16": "<u2", "DISTANCE": "<f4"}
TOPICS_SHOWN = 8


class RealSenseRecording(Reader):
    def __init__(self, source: Source, path: Path, container: Container) -> None:
        super().__init__(source, path)
        self.format, self._container = f"RealSense {container.suffix}", container
        streams = self._find_streams()
        self._topics = [match[0] for match in streams]
        arrivals = [np.array(container.arrivals[topic]) for topic in self._topics]
        check_frames(path, max(map(len, arrivals)))
        with parsing(f"The calibration in {path}"):
            self._color, self._depth = color, depth = [container.calibration(match[1]) for match in streams]
            for stream in color, depth:
                check_sides(f"A stream of {path}", *stream.size)
            rates = [stream.fps if 0 < stream.fps <= 1000 else 30 for stream in (color, depth)]
            self._unit = self._stated_unit(streams[1][1].rpartition("/")[0])
            lens = _lens(color)
            self._register = Registration(path, lens, _lens(depth), self._color_from_depth(), as_librealsense=True)
        with parsing(path):
            stamps = [partial(container.stamp, topic) for topic in self._topics]
            times = on_one_clock(arrivals, list(map(exposure_times, arrivals, rates, stamps)))
        # The SDK sometimes writes an image twice.
        (color_times, colors), (depth_times, depths) = (np.unique(each.round(6), return_index=True) for each in times)
        pairs = pair_by_time(color_times, depth_times, 1 / max(rates))
        self._pairs, count = np.column_stack([colors[pairs[0]], depths[pairs[1]]]).tolist(), len(pairs[0])
        if container.share_kept == 1:
            self._note_unpaired(len(arrivals[0]), len(arrivals[1]), count)
        else:
            stored = sum(map(len, arrivals)) / 2 + 0.25  # the cut falls within an image
            lost = container.share_kept and max(round(stored / container.share_kept) - count, 1)
            self._note_cut(count, int(lost) if lost else None, exact=False)
        self._set_times(color_times[pairs[0]], float(min(rates)))
        self._set_lens(lens.size, lens.K)

    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        name, (width, height) = f"Frame {index} of {self.path}", self._depth.size
        with parsing(name):
            color, depth = map(self._container.image, self._topics, self._pairs[index])
            if color.size not in (None, self._color.size) or depth.size not in (None, self._depth.size):
                raise VCapError(f"{name} is not of the size that was calibrated. Record again without changing it.")
            encoding, depth_encoding = (ROS_ENCODINGS.get(key := each.encoding.upper(), key) for each in (color, depth))
            if depth_encoding == "PNG":
                stored = decode_depth(depth.data, name, self._depth.size)
            elif depth_encoding in DEPTH_TYPES:
                kind = np.dtype(DEPTH_TYPES[depth_encoding])
                stored = rows_of(depth.data, height, width * kind.itemsize, depth.step).view(kind)
            else:
                raise VCapError(f"{name} has depth as {depth.encoding!r}, which VCap cannot read. Record it as Z16.")
        if encoding == "PNG":
            rgb = decode_color(color.data, name, self._color.size, deep=True)
        else:
            rgb = unpack_color(color.data, encoding, name, self._color.size, color.step)
        unit = depth.unit if depth.unit and 1e-6 <= depth.unit <= 1 else self._unit
        return self._register(rgb, in_metres(stored, None if depth_encoding == "DISTANCE" else unit))

    def _find_streams(self) -> list[re.Match[str]]:
        """Colour and depth. Some models deliver their colour through the left infrared imager."""
        topics = sorted(topic for topic, times in self._container.arrivals.items() if times)
        found = {match[2]: match for topic in topics[::-1] if (match := IMAGES.fullmatch(topic))}
        if "Color" not in found and "Infrared" in found:
            found["Color"] = found["Infrared"]
            self.notes.append(f"{self.path.name} has no colour stream, so its infrared stream is used.")
        if "Color" in found and "Depth" in found:
            return [found["Color"], found["Depth"]]
        if self._container.share_kept != 1:
            raise VCapError(f"{self.path} is cut short before its first whole frame. Copy or record it again.")
        if found or any(topic.startswith("/device_") for topic in topics):
            missing = "depth" if "Color" in found else "colour"
            raise VCapError(
                f"{self.path} has no {missing} images. Record with both the colour and the depth stream on."
            )
        shown = sorted(topics, key=lambda topic: "image" not in topic)[:TOPICS_SHOWN]
        raise VCapError(
            f"{self.path} was not recorded by the RealSense SDK: its topics are {', '.join(map(repr, shown)) or 'none'}"
            f"{' and more' if len(topics) > len(shown) else ''}. Record with `vcap record` or the RealSense Viewer, "
            "or export its colour and aligned depth as images."
        )

    def _stated_unit(self, sensor: str) -> float | None:
        for topic in (f"{sensor}/option/Depth{space}Units/value" for space in " _"):
            if self._container.arrivals.get(topic) and 1e-6 <= (unit := self._container.depth_unit(topic)) <= 1:
                return unit
        return self.source.depth_unit

    def _color_from_depth(self) -> np.ndarray:
        color, depth = self._color, self._depth
        if color.from_reference is not None and depth.from_reference is not None:
            with np.errstate(all="ignore"):
                # To the six decimals that a .db3 keeps, so that it and the .bag that it was made from are equal.
                return color.from_reference.round(6) @ np.linalg.inv(depth.from_reference.round(6))
        if (color.size, color.lens) == (depth.size, depth.lens):
            return np.eye(4)
        raise VCapError(f"{self.path} does not say where its colour camera is from its depth camera. Record it again.")


def _lens(stream: Calibration) -> Lens:
    with np.errstate(all="ignore"):  # the SDK's numbers are float32, whichever way a container spells them
        lens, coefficients = (np.array(values, np.float32).tolist() for values in (stream.lens, stream.coefficients))
    return Lens(stream.size, pinhole(np.array(lens)), distortion(stream.model, coefficients))


def distortion(model: str, c: list[float]) -> Distortion | None:
    """As `rs2_project_point_to_pixel` has each model."""
    model = re.sub("[^a-z]", "", model.lower())
    if model.endswith("brownconrady"):
        return brown_conrady([c[0], c[1], c[4]], c[2], c[3], scaled_first=model != "brownconrady")
    if model == "ftheta" and c[0]:
        return fisheye(lambda radius: np.arctan(2 * radius * np.tan(c[0] / 2)) / c[0])
    if model == "kannalabrandt":
        return fisheye(lambda radius: np.arctan(radius) * np.polyval([*c[3::-1], 1], np.arctan(radius) ** 2))
    if model != "none" and any(c):
        raise ValueError("an unknown lens model")
    return None
