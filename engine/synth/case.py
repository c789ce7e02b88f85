"""Filming a whole case: a take, a bank, and the truth to score renders against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ..camera import Camera, transform
from ..camera_file import NamedView, write_cameras
from ..files import atomic, check_unused
from ..motion.bvh import read_bvh
from ..progress import Progress, silent, steps
from ..recordings import Frame
from ..recordings.writer import write_folder
from ..shots import write_png
from .cameras import place_sensor, place_views
from .human import Human, load_human
from .retarget import Performance, centred
from .settings import Settings
from .skeleton import BONES, Pose
from .studio import Studio
from .turn import bank_poses
from .wardrobe import redress, reshape

REACH = 0.25  # of the sensor's distance, the farthest that a performance strays; a longer walk is shortened
MAX_REACH = 0.7  # metres, which keeps the arms out of the furniture
LEG_LENGTH = 0.82  # metres, roughly
EXPOSURE_DRIFT = 0.025  # the deviation of the gain within a recording
BANK_EXPOSURE = 0.05  # the deviation of the bank's gain from the take's


@dataclass(frozen=True)
class Staging:
    """Everything that stands in the studio. The same arguments always give the same one."""

    person: Human
    take: list[Pose]
    bank: list[Pose]
    sensor: Camera
    views: list[tuple[str, int, Camera]]  # name, frame and camera of each true view


def stage(human: Path, motion: Path, settings: Settings) -> Staging:
    timing, style, placing, turning = np.random.default_rng(settings.seed).spawn(4)
    performance = Performance(read_bvh(motion), motion)
    times = np.arange(settings.frames) / settings.fps
    start = performance.lively_start(times[-1], timing) if settings.start is None else settings.start
    take = performance.poses(start + times)
    person = load_human(human)
    if settings.restyle:
        person = reshape(redress(person, style), style)

    sensor = place_sensor(settings, person.height, placing)
    take = centred(take, settings.heading, min(REACH * sensor.position[2], MAX_REACH) / LEG_LENGTH)
    bank = bank_poses(settings.bank_frames, take[0], turning)
    views = place_views(settings, sensor, np.array([person.posed(pose)[1] for pose in take]), placing)
    return Staging(person, take, bank, sensor, views)


def synthesize(human: Path, motion: Path, out: Path, settings: Settings, progress: Progress = silent) -> None:
    """Film the rigged GLB `human` performing the BVH `motion`, into the new folder `out`."""
    check_unused(out)
    staged, filming = stage(human, motion, settings), np.random.default_rng(settings.seed).spawn(5)[-1]
    person, take, bank, sensor, views = staged.person, staged.take, staged.bank, staged.sensor, staged.views
    studio = Studio(sensor, settings, filming)
    take_gains = _gains(len(take), filming)
    bank_gains = _gains(len(bank), filming) * np.exp(filming.normal(0, BANK_EXPOSURE))

    with atomic(out.resolve()) as case:
        for name, poses, gains, seen in ("take", take, take_gains, views), ("bank", bank, bank_gains, []):
            frames = _film(studio, person, poses, gains, seen, case / "truth", name, progress)
            write_folder(case / name, frames, settings.fps, quality=settings.quality, compact=settings.compact)
        named = [
            NamedView(name, frame, replace(view, world_from_camera=sensor.camera_from_world @ view.world_from_camera))
            for name, frame, view in views
        ]
        write_cameras(case / "cameras.json", named)


def _gains(count: int, rng: np.random.Generator) -> np.ndarray:
    """An automatic exposure's slow hunting."""
    phases = rng.uniform(0, 2 * np.pi) + rng.uniform(0.08, 0.25) * np.arange(count)
    return np.exp(np.sqrt(2) * EXPOSURE_DRIFT * np.sin(phases))


def _film(
    studio: Studio,
    person: Human,
    poses: list[Pose],
    gains: np.ndarray,
    views: list[tuple[str, int, Camera]],
    truth: Path,
    name: str,
    progress: Progress,
) -> Iterator[Frame]:
    """Yield a recording's frames, writing their masks, joints and true views to `truth` on the way."""
    masks = truth / f"{name}_mask"
    masks.mkdir(parents=True)
    track = []
    for index in steps(range(len(poses)), f"Filming the {name}", progress):
        model, joints = person.posed(poses[index])
        moment = studio.moment(model, joints[BONES.index("Head")], float(gains[index]))
        frame, mask = studio.film(moment)
        (masks / f"{index:06}.png").write_bytes(cv2.imencode(".png", mask)[1].data)
        for view, shown, camera in views:
            if shown == index:
                write_png(truth / f"{view}.png", studio.view(moment, camera))
        track.append(transform(studio.sensor.camera_from_world, joints))
        yield frame
    np.savez(truth / f"{name}_joints.npz", names=np.array(BONES), positions=np.array(track, np.float32))
