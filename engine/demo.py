"""The demo: the sample performer as an orbit video and, where there is a Blender, as a scene."""

import shutil
import subprocess
import sys
from pathlib import Path

from .capture import Capture, prepare
from .errors import VCapError
from .files import atomic
from .launch import ROOT, blender_command, launch_arguments, launch_environment
from .orbit import orbit_cameras
from .progress import Progress, silent, steps
from .shots import render_in_order
from .video import video_writer

SIZE = 720, 720


def run_demo(out: Path, progress: Progress = silent) -> list[Path]:
    """Returns the files made in `out`: orbit.mp4, and shot.blend if Blender is present."""
    out, blender, sample = out.absolute(), blender_command(), ROOT / "samples"
    if blender:  # the scene keeps its recordings beside it, so that the folder can move
        sample = _copy(sample, out / "sample")
    take, bank = sample / "take", sample / "bank"
    video, scene = out / "orbit.mp4", out / "shot.blend"
    _write_orbit(prepare(take, bank, progress=progress), video, progress)
    if not blender:
        return [video]

    progress("Making the Blender scene", 0, 1)
    finished = subprocess.run(
        [*blender, *launch_arguments("vcap_addon.demo_scene", scene, sample)],
        env=launch_environment() | {"VCAP_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if finished.returncode:
        cause = finished.stderr.strip().rpartition("\n")[2] or f"exit code {finished.returncode}"
        raise VCapError(
            f"The video is at {video}, but Blender could not make the scene: {cause}. "
            "It takes Blender 4.2 or later and, on Linux, the system libraries that docs/install.md lists."
        )
    progress("Making the Blender scene", 1, 1)
    return [video, scene]


def _copy(source: Path, copy: Path) -> Path:
    """An earlier run's copy is kept, and with it what the cache holds for it."""
    if not copy.exists():
        with atomic(copy) as scratch:
            shutil.copytree(source, scratch, ignore=shutil.ignore_patterns("truth", "cameras.json"))
    return copy


def _write_orbit(capture: Capture, path: Path, progress: Progress) -> None:
    views = orbit_cameras(capture, SIZE)
    with video_writer(path, *SIZE, capture.take.fps) as add:
        for _, image in zip(
            steps(views, "Rendering the orbit", progress), render_in_order(capture, views), strict=True
        ):
            add(image)
