"""Finding a RealSense, and streaming its colour and depth."""

import queue
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..errors import VCapError
from ..recordings.pixels import unpack_color
from .plan import NO_SDK, SDK
from .rehearsal import playing

COLOR_FORMATS = "yuyv", "rgb8", "bgr8", "uyvy", "rgba8", "bgra8"  # the first is the sensor's own, and the smallest
DEPTH_SIZE = 848, 480  # at which the D400 series measures best
PREVIEW_WIDTH = 480  # pixels


def load_sdk() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        remedy = "Install libusb: sudo apt-get install libusb-1.0-0"
        if isinstance(error, ModuleNotFoundError):
            remedy = f'Install it from the Record panel, or with: "{sys.executable}" -m pip install "{SDK}"'
        if sys.platform == "darwin":
            remedy = "Its makers publish none for macOS, so record with the RealSense Viewer, and import that file."
        raise VCapError(f"{NO_SDK} ({error}). {remedy}") from error
    return pyrealsense2


def find_device(rs: Any, camera: str = "") -> AbstractContextManager[Any]:
    """By serial number, or the only one that is plugged in. A RealSense recording's path plays that instead."""
    context = rs.context({"dds": False})  # no search of the network
    if Path(camera).suffix.lower() in (".bag", ".db3"):
        if not Path(camera).is_file():
            raise VCapError(f"{camera} does not exist. Give a camera's serial number, or a recording to play.")
        return playing(rs, context.load_device(camera))
    serial = rs.camera_info.serial_number
    devices = {each.get_info(serial): each for each in context.query_devices() if each.supports(serial)}
    if not devices:
        raise VCapError("No RealSense was found. Plug it into a USB 3 port, and close other programs that use it.")
    if camera in devices or (not camera and len(devices) == 1):
        return nullcontext(devices[camera or next(iter(devices))])
    raise VCapError(f"Choose the camera by one of these serial numbers: {', '.join(devices)}.")


def choose_streams(rs: Any, device: Any, size: tuple[int, int], fps: int) -> list[tuple[Any, Any]]:
    """The sensor and the mode for colour, then for depth: those nearest to what is wanted that share a rate."""
    modes = [
        (sensor, mode.as_video_stream_profile())
        for sensor in device.query_sensors()
        for mode in sensor.profiles
        if mode.is_video_stream_profile()
    ]
    colors = [
        pair for pair in modes if pair[1].stream_type() == rs.stream.color and pair[1].format().name in COLOR_FORMATS
    ]
    depths = [pair for pair in modes if pair[1].stream_type() == rs.stream.depth and pair[1].format() == rs.format.z16]
    if not colors or not depths:
        raise VCapError("This RealSense does not have both a colour and a depth stream. Use another model.")
    rates = {mode.fps() for _, mode in colors} & {mode.fps() for _, mode in depths}

    def misfit(mode: Any, wanted: tuple[int, int]) -> tuple[bool, int, int]:
        return (
            mode.fps() not in rates,
            abs(mode.fps() - fps),
            abs(mode.width() - wanted[0]) + abs(mode.height() - wanted[1]),
        )

    color = min(colors, key=lambda pair: (misfit(pair[1], size), COLOR_FORMATS.index(pair[1].format().name)))
    fps = color[1].fps()
    return [color, min(depths, key=lambda pair: misfit(pair[1], DEPTH_SIZE))]


class Pictures:
    """The latest colour frame. Older ones are let go at once, or the SDK would run out and drop frames."""

    def __init__(self, rs: Any) -> None:
        self._color, self._latest = rs.stream.color, queue.Queue[tuple](1)

    def receive(self, frame: Any) -> None:
        """Runs on the SDK's threads."""
        if frame.profile.stream_type() == self._color and self._latest.empty():
            image = frame.as_video_frame()
            size, data = (image.width, image.height), np.asanyarray(image.get_data()).tobytes()
            self._latest.put((data, frame.profile.format().name.upper(), "The camera", size, image.stride_in_bytes))

    def next(self, timeout: float) -> np.ndarray | None:
        """[h, w, 3] uint8 RGB, small; None if none comes in time."""
        try:
            picture = unpack_color(*self._latest.get(timeout=timeout))
        except queue.Empty:
            return None
        scale = PREVIEW_WIDTH / picture.shape[1]
        return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


@contextmanager
def streaming(rs: Any, streams: list[tuple[Any, Any]]) -> Iterator[Pictures]:
    pictures, sensors = Pictures(rs), dict[str, tuple[Any, list]]()
    for sensor, mode in streams:  # one sensor has both on some models
        sensors.setdefault(sensor.name, (sensor, []))[1].append(mode)
    with ExitStack() as stack:
        for sensor, modes in sensors.values():
            sensor.open(modes)
            stack.callback(_if_still_there, sensor.close)
        for sensor, _ in sensors.values():
            sensor.start(pictures.receive)
            stack.callback(_if_still_there, sensor.stop)
        yield pictures


def _if_still_there(action: Any) -> None:
    with suppress(RuntimeError):  # the camera may have been unplugged
        action()
