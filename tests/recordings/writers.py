"""Frames written in each format, by the maker's SDK or a public library where there is one, and by no code of ours.

Each writer takes an empty folder and frames 1/30 s apart, and returns what to open.
"""

import json
import re
import struct
import threading
import zipfile
from fractions import Fraction
from io import BytesIO

import av
import cv2
import lzfse
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from rosbags.rosbag1 import Writer
from scipy.spatial.transform import Rotation

from vcap.engine.source import Source

FLIP = np.diag([1.0, -1, -1, 1])  # between OpenCV's axes and OpenGL's
ARKIT_FROM_WORLD = np.array([[0, 0, 1, 1.0], [0, -1, 0, 2], [1, 0, 0, 3], [0, 0, 0, 1]])  # the world's -y is up


def encoded(image, kind="PNG"):
    data = BytesIO()
    Image.fromarray(image).save(data, kind, quality=98, subsampling=0, compress_level=1)
    return data.getvalue()


def units(depth, per_metre=1000):
    return np.rint(depth * per_metre).astype(np.uint16)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def lens_of(camera):
    return camera.K[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()


def pose_of(matrix):
    """qx, qy, qz, qw, x, y, z"""
    return [*Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist(), *matrix[:3, 3].tolist()]


def video(path, images, codec="libx264rgb", options=None, sound=False, container_options=None):
    """Lossless by default."""
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, 30, options or {"qp": "0", "preset": "ultrafast", "g": "5"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = "rgb24" if codec == "libx264rgb" else "yuv420p"
        track = container.add_stream("aac", 48_000, layout="mono") if sound else None
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
        if track:  # a tone that gets louder, so that a part of it tells where it is from
            seconds = np.arange(1600 * len(images), dtype=np.float32) / 48_000
            frame = av.AudioFrame.from_ndarray((seconds * np.sin(2 * np.pi * 450 * seconds))[None], "fltp", "mono")
            frame.rate, frame.pts = 48_000, 0
            container.mux(track.encode(frame) + track.encode())
    return path


def loose(folder, frames, color="color_{}.png", depth="depth_{}.png"):
    for number, frame in enumerate(frames, 1):
        put(folder / color.format(number), encoded(frame.color))
        put(folder / depth.format(number), encoded(units(frame.depth, 4000)))
    fx, fy, cx, cy = lens_of(frames[0].camera)
    return Source(folder, focal=(fx, fy), centre=(cx, cy), depth_unit=0.00025)


def loose_video(folder, frames, **options):
    for number, frame in enumerate(frames):
        put(folder / f"depth/{number}.png", encoded(units(frame.depth)))
    fx, fy, cx, cy = lens_of(frames[0].camera)
    path = video(folder / "take.mp4", [frame.color for frame in frames], **options)
    return Source(path, focal=(fx, fy), centre=(cx, cy))


def intrinsic_json(folder, camera):
    matrix = camera.K.T.ravel().tolist()
    put(
        folder / "intrinsic.json",
        json.dumps({"width": camera.width, "height": camera.height, "intrinsic_matrix": matrix}),
    )


def open3d(folder, frames):
    log = []
    for number, frame in enumerate(frames):
        put(folder / f"image/{number:05}.png", encoded(frame.color))
        put(folder / f"depth/{number:05}.png", encoded(units(frame.depth)))
        log += [f"{number} {number} {number + 1}", *(" ".join(map(str, row)) for row in frame.camera.world_from_camera)]
    intrinsic_json(folder, frames[0].camera)
    put(folder / "scene/trajectory.log", "\n".join(log))
    return Source(folder)


def tum(folder, frames):
    lists = {"rgb": "# color images\n", "depth": "# depth maps\n", "groundtruth": "# timestamp tx ty tz qx qy qz qw\n"}
    for number, frame in enumerate(frames):
        time = 1305031102.175304 + number / 30
        for kind, stamp, image in ("rgb", time, frame.color), ("depth", time - 0.012, units(frame.depth, 5000)):
            put(folder / f"{kind}/{stamp:.6f}.png", encoded(image))
            lists[kind] += f"{stamp:.6f} {kind}/{stamp:.6f}.png\n"
        pose = pose_of(ARKIT_FROM_WORLD @ frame.camera.world_from_camera)
        lists["groundtruth"] += f"{time:.6f} {' '.join(map(str, pose[4:] + pose[:4]))}\n"
    for kind, text in lists.items():
        put(folder / f"{kind}.txt", text)
    intrinsic_json(folder, frames[0].camera)
    return Source(folder)


def stray(folder, frames, arkit_from_world=ARKIT_FROM_WORLD, **options):
    rows = ["timestamp, frame, x, y, z, qx, qy, qz, qw"]
    for number, frame in enumerate(frames):
        put(folder / f"depth/{number:06}.png", encoded(units(frame.depth)))
        put(folder / f"confidence/{number:06}.png", encoded(np.full(frame.depth.shape, 2, np.uint8)))
        pose = pose_of(arkit_from_world @ frame.camera.world_from_camera)
        rows.append(", ".join(map(str, [500 + number / 30, f"{number:06}", *pose[4:], *pose[:4]])))
    put(folder / "odometry.csv", "\n".join(rows) + "\n")
    put(folder / "camera_matrix.csv", "\n".join(", ".join(map(str, row)) for row in frames[0].camera.K))
    video(folder / "rgb.mp4", [frame.color for frame in frames], **options)
    return Source(folder)


def record3d_metadata(frames, arkit_from_world):
    camera, (height, width) = frames[0].camera, frames[0].depth.shape
    poses = [pose_of(arkit_from_world @ frame.camera.world_from_camera @ FLIP) for frame in frames]
    sizes = {"w": camera.width, "h": camera.height, "dw": width, "dh": height}
    return json.dumps(sizes | {"fps": 30, "K": camera.K.T.ravel().tolist(), "poses": poses})


def r3d(folder, frames, arkit_from_world=ARKIT_FROM_WORLD):
    with zipfile.ZipFile(folder / "take.r3d", "w") as archive:
        archive.writestr("metadata", record3d_metadata(frames, arkit_from_world))
        for number, frame in enumerate(frames):
            archive.writestr(f"rgbd/{number}.jpg", encoded(frame.color, "JPEG"))
            archive.writestr(f"rgbd/{number}.conf", lzfse.compress(bytes([2]) * frame.depth.size))
            archive.writestr(f"rgbd/{number}.depth", lzfse.compress(frame.depth.astype("<f4").tobytes()))
    return Source(folder / "take.r3d")


def record3d_exr(folder, frames, arkit_from_world=ARKIT_FROM_WORLD):
    put(folder / "metadata.json", record3d_metadata(frames, arkit_from_world))
    for number, frame in enumerate(frames):
        put(folder / f"rgb/{number}.jpg", encoded(frame.color, "JPEG"))
        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
        OpenEXR.File(header, {"R": frame.depth}).write(str(put(folder / f"depth/{number}.exr", b"")))
    return Source(folder)


def depthkit(folder, frames, stills=False, clips=(0.5, 4.5), **options):
    camera, (near, far), stacked = frames[0].camera, clips, []
    for frame in frames:
        hue, inside = (frame.depth - near) / (far - near), (frame.depth > near) & (frame.depth < far)
        coded = cv2.cvtColor(np.dstack([360 * hue * inside, np.ones_like(hue), inside]), cv2.COLOR_HSV2RGB)
        stacked.append(np.vstack([frame.color, np.rint(255 * coded).astype(np.uint8)]))
    fx, fy, cx, cy = lens_of(camera)
    view = {  # the middle half of a sensor with twice the pixels
        "depthImageSize": {"x": 4 * camera.width, "y": 4 * camera.height},
        "depthFocalLength": {"x": 2 * fx, "y": 2 * fy},
        "depthPrincipalPoint": {"x": 2 * cx + camera.width, "y": 2 * cy + camera.height},
        "crop": {"x": 0.25, "y": 0.25, "z": 0.5, "w": 0.5},
        "nearClip": near,
        "farClip": far,
    }
    put(folder / "take.txt", json.dumps({"_versionMajor": 0, "_versionMinor": 4, "perspectives": [view]}, indent=1))
    if not stills:
        return Source(video(folder / "take.mp4", stacked, **options))
    for number, image in enumerate(stacked):
        put(folder / f"take_{number:05}.png", encoded(image))
    return Source(folder)


def depthkit_stills(folder, frames):
    return depthkit(folder, frames, stills=True)


def kinect_camera(place, size, lens, distortion=(0,) * 8, pose=None):
    """`distortion` is in OpenCV's order. The sensor has the image's shape, so that no mode crops it."""
    (fx, fy, cx, cy), (k1, k2, p1, p2, *ks), pose = lens, distortion, np.eye(4) if pose is None else pose
    fractions = (np.array([cx + 0.5, cy + 0.5, fx, fy]) / (size * 2)).tolist()
    return {
        "Intrinsics": {"ModelParameters": [*fractions, k1, k2, *ks, 0, 0, p2, p1]},
        "Location": f"CALIBRATION_CameraLocation{place}",
        "Rt": {"Rotation": pose[:3, :3].ravel().tolist(), "Translation": pose[:3, 3].tolist()},
        "SensorWidth": size[0],
        "SensorHeight": size[1],
    }


def kinect(folder, frames, cameras=None, codec="BGRA", without_color=(), start=0, tagged=True):
    camera, path = frames[0].camera, folder / "take.mkv"
    cameras = cameras or [kinect_camera(at, (camera.width, camera.height), lens_of(camera)) for at in ("D0", "PV0")]
    with av.open(str(path), "w", options={"allow_raw_vfw": "1", "write_crc32": "0"}) as container:
        streams = []
        for name, tag, image in ("COLOR", codec, frames[0].color), ("DEPTH", "b16g", frames[0].depth):
            stream = container.add_stream("mjpeg" if tag == "MJPG" else "rawvideo", 30)
            coder = stream.codec_context
            coder.height, coder.width = image.shape[:2]
            coder.pix_fmt = {"MJPG": "yuvj444p", "b16g": "gray16be", "YUY2": "yuyv422"}.get(tag, tag.lower())
            stream.metadata["title"] = name
            streams.append(stream)
        calibration = json.dumps({"CalibrationInformation": {"Cameras": cameras}}).encode()
        container.add_attachment("calibration.json", "application/octet-stream", calibration)
        for number, frame in enumerate(frames):
            color = packed(frame.color, {"MJPG": "mjpeg", "BGRA": "bgra8", "YUY2": "yuyv", "NV12": "nv12"}[codec])
            for stream, data in zip(streams, (color.tobytes(), units(frame.depth).astype(">u2").tobytes())):
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), True
                packet.pts = packet.dts = start + number
                packet.duration = 1
                if stream is streams[1] or number not in without_color:
                    container.mux(packet)
    with path.open("r+b") as file:  # FFmpeg leaves out the FourCC that the recorder puts in each BITMAPINFOHEADER
        headers = [found.end() for found in re.finditer(rb"\x63\xa2.{1,8}?\x28\0\0\0.{12}", file.read(4096), re.DOTALL)]
        for at, tag in zip(headers[::-1] * tagged, ("b16g", codec)):
            file.seek(at)
            file.write(tag.encode())
    return Source(path)


def packed(rgb, encoding):
    """[rows, bytes a row] uint8, in one of librealsense's formats."""
    height, width = rgb.shape[:2]
    if encoding == "mjpeg":
        data = np.frombuffer(encoded(rgb, "JPEG"), np.uint8)
        return np.pad(data, (0, -len(data) % height)).reshape(height, -1)
    if encoding in ("nv12", "m420", "y411"):
        planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
        y, (u, v) = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
        uv = np.dstack([u, v]).reshape(height // 2, width)
        squares = np.dstack([u, y[::2, ::2], y[::2, 1::2], v, y[1::2, ::2], y[1::2, 1::2]])
        layouts = {"nv12": np.vstack([y, uv]), "m420": np.hstack([y[::2], y[1::2], uv]), "y411": squares}
        return layouts[encoding].reshape(height, -1)
    if encoding == "raw16":
        linear = np.rint(65535 * (rgb / 255) ** 2.2).astype("<u2")
        channels = np.tile([[1, 2], [0, 1]], (height // 2, width // 2))
        return np.take_along_axis(linear, channels[..., None], 2)[..., 0].copy().view(np.uint8)
    if encoding == "y16":
        return (packed(rgb, "y8").astype("<u2") << 8).view(np.uint8)
    to = {"bgr8": "BGR", "rgba8": "RGBA", "bgra8": "BGRA", "yuyv": "YUV_YUYV", "uyvy": "YUV_UYVY", "y8": "GRAY"}
    return (rgb if encoding == "rgb8" else cv2.cvtColor(rgb, getattr(cv2, f"COLOR_RGB2{to[encoding]}"))).reshape(
        height, -1
    )


class SoftwareCamera:
    """The SDK's software device, with a depth sensor of 0.25 mm and a colour sensor."""

    def __init__(self, frame, encoding="rgb8", depth_lens=None, color_from_depth=None, distortion=None, unit=0.00025):
        self.rs = rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
        self.device, self.encoding, self.unit, self.streams = rs.software_device(), encoding, unit, []
        self.device.register_info(rs.camera_info.serial_number, "42")
        for kind, form, image, lens in (
            ("depth", "z16", frame.depth, depth_lens or lens_of(frame.camera)),
            ("color", encoding, frame.color, lens_of(frame.camera)),
        ):
            intrinsics, stream = rs.intrinsics(), rs.video_stream()
            stream.height, stream.width = intrinsics.height, intrinsics.width = image.shape[:2]
            intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = lens
            if distortion and kind == "color":
                intrinsics.model, intrinsics.coeffs = getattr(rs.distortion, distortion[0]), distortion[1]
            stream.type, stream.fmt, stream.intrinsics = getattr(rs.stream, kind), getattr(rs.format, form), intrinsics
            stream.fps, stream.uid, stream.bpp = 30, len(self.streams), 2
            sensor = self.device.add_sensor(kind)
            self.streams.append((sensor, sensor.add_video_stream(stream, True).as_video_stream_profile()))
        self.streams[0][0].add_read_only_option(rs.option.depth_units, unit)
        pose, extrinsics = np.eye(4) if color_from_depth is None else color_from_depth, rs.extrinsics()
        extrinsics.rotation, extrinsics.translation = pose[:3, :3].T.ravel().tolist(), pose[:3, 3].tolist()
        self.streams[0][1].register_extrinsics_to(self.streams[1][1], extrinsics)

    def show(self, frame, number, kinds=("depth", "color"), color_lag=0.0):
        images = units(frame.depth, 1 / self.unit).view(np.uint8), packed(frame.color, self.encoding)
        for (sensor, profile), image, kind in zip(self.streams, images, ("depth", "color")):
            shown = self.rs.software_video_frame()
            shown.pixels, shown.stride = np.ascontiguousarray(image), image.shape[1]
            shown.bpp = max(image.shape[1] // frame.color.shape[1], 1) if kind == "color" else 2
            shown.timestamp, shown.frame_number = 5000 + 1000 * (number / 30 + color_lag * (kind == "color")), number
            shown.domain, shown.profile, shown.depth_units = self.rs.timestamp_domain.hardware_clock, profile, self.unit
            if kind in kinds:
                sensor.on_video_frame(shown)

    def aligned(self, frame):
        """The SDK's own registration, in metres."""
        syncer = self.rs.syncer()
        self.device.create_matcher(self.rs.matchers.dlr_c)
        for sensor, profile in self.streams:
            sensor.open(profile)
            sensor.start(syncer)
        for number in range(9):
            self.show(frame, number)
            if (both := syncer.wait_for_frames()).size() == 2:
                break
        depth = np.array(self.rs.align(self.rs.stream.color).process(both).get_depth_frame().get_data()) * self.unit
        for sensor, _ in self.streams:
            sensor.stop()
            sensor.close()
        return depth


def realsense_db3(folder, frames, compress=True, shown=None, name="take.db3", **options):
    """Through the SDK's recorder. `shown` gives the further arguments of `SoftwareCamera.show` for a frame."""
    camera = SoftwareCamera(frames[0], **options)
    recorder = camera.rs.recorder(str(folder / name), camera.device, compress)
    sensors = recorder.query_sensors()
    for sensor in sensors:
        sensor.open(sensor.profiles[0])
        sensor.start(lambda frame: None)
    for number, frame in enumerate(frames):
        camera.show(frame, number, **(shown(number) if shown else {}))
        threading.Event().wait(frame.depth.size / 1e7)  # its queue is short, and drops what does not fit
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    del recorder, sensors, sensor  # it finishes the file when the last reference goes
    return Source(folder / name)


def realsense_bag(folder, frames, compression="LZ4", chunk_bytes=20_000, prefix="/device_0", dropped=(), baseline=0):
    """The SDK no longer writes these; the messages are those of its version 2.56, and arrive 0 to 40 ms late."""

    def text(value):
        return struct.pack("<I", len(value)) + value

    camera, writer = frames[0].camera, Writer(folder / "take.bag")
    if compression:
        writer.set_compression(Writer.CompressionFormat[compression])
    writer.chunk_threshold, connections, delays = chunk_bytes, {}, np.random.default_rng(0)

    def write(topic, seconds, data):
        if topic not in connections:
            connections[topic] = writer.add_connection(prefix + topic, "a/msg/B", msgdef="", md5sum="0" * 32)
        writer.write(connections[topic], round(seconds * 1e9) + 1, data)

    streams, size = ("/sensor_0/Depth_0", "/sensor_1/Color_0"), struct.pack("<II", camera.height, camera.width)
    with writer:
        write("/sensor_0/option/Depth Units/value", 0, struct.pack("<f", 0.00025))
        for stream in streams:
            write(f"{stream}/info", 0, struct.pack("<I", 30))
            lens = text(b"Brown Conrady") + struct.pack("<I14d", 5, *[0] * 5, *camera.K.ravel())
            write(f"{stream}/info/camera_info", 0, bytes(16) + size + lens)
            write(f"{stream}/tf/0", 0, struct.pack("<7d", baseline * ("Color" in stream), 0, 0, 0, 0, 0, 1))
        for number, frame in enumerate(frames):
            header = struct.pack("<III", number, *divmod(round((360 + number / 30) * 1e9), 10**9)) + text(b"1") + size
            for stream, encoding, image in zip(streams, (b"mono16", b"rgb8"), (units(frame.depth, 4000), frame.color)):
                if (number, encoding) not in dropped:
                    body = text(encoding) + struct.pack("<BI", 0, image[0].nbytes) + text(image.tobytes())
                    arrival = number / 30 + delays.uniform(0, 0.01) + 0.03 * (encoding == b"rgb8")
                    write(f"{stream}/image/data", arrival, header + body)
                    write(f"{stream}/image/metadata", arrival, text(b"system_time") + text(b"0"))
    return Source(folder / "take.bag")


WRITERS = {
    writer.__name__: writer
    for writer in (
        *(loose, loose_video, open3d, tum, stray, r3d, record3d_exr),
        *(depthkit, depthkit_stills, kinect, realsense_bag, realsense_db3),
    )
}
