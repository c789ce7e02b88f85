"""A RealSense recording played in a camera's place, to rehearse without one.

The SDK's recorder aborts the program on a playback device, so the frames are passed through a software device.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def playing(rs: Any, played: Any) -> Iterator[Any]:
    """The device to record from. It plays once, in real time, from now."""
    device, twins = rs.software_device(), dict[Any, tuple[Any, Any, Any]]()  # by stream: its mode, and the copies

    def forward(frame: Any) -> None:
        image, shown = frame.as_video_frame(), rs.software_video_frame()
        _, sensor, shown.profile = twins[frame.profile.stream_type()]
        shown.pixels = np.ascontiguousarray(image.get_data()).view(np.uint8)
        shown.bpp, shown.stride = image.bytes_per_pixel, image.stride_in_bytes
        shown.timestamp, shown.domain = frame.timestamp, frame.frame_timestamp_domain
        shown.frame_number = frame.frame_number
        shown.depth_units = frame.as_depth_frame().get_units() if frame.is_depth_frame() else 0
        sensor.on_video_frame(shown)

    with ExitStack() as stack:
        sensors: list[Any] = []
        for sensor in played.query_sensors():
            if modes := [mode for mode in sensor.profiles if mode.stream_type() in (rs.stream.color, rs.stream.depth)]:
                twin = device.add_sensor(str(len(sensors)))
                for mode in modes:
                    twins[mode.stream_type()] = mode, twin, _copy(rs, mode.as_video_stream_profile(), twin)
                sensor.open(modes)
                stack.callback(sensor.close)
                sensors.append(sensor)
        if len(twins) == 2:
            (depth, _, depth_twin), (color, _, color_twin) = twins[rs.stream.depth], twins[rs.stream.color]
            depth_twin.register_extrinsics_to(color_twin, depth.get_extrinsics_to(color))
        for sensor in sensors:
            sensor.start(forward)
            stack.callback(sensor.stop)
        yield device


def _copy(rs: Any, mode: Any, sensor: Any) -> Any:
    stream = rs.video_stream()
    stream.type, stream.fmt, stream.fps, stream.uid = mode.stream_type(), mode.format(), mode.fps(), mode.unique_id()
    stream.width, stream.height, stream.intrinsics = mode.width(), mode.height(), mode.get_intrinsics()
    return sensor.add_video_stream(stream, True).as_video_stream_profile()
