"""What the benchmark times through the Python interface. Each function runs in a process of its own."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...models.paper import published_unets
from .. import messages
from ..camera import Camera
from ..camera_file import NamedView, write_cameras
from ..capture import Capture, fit_performer, prepare
from ..errors import VCapError
from ..methods import AnyCapture
from ..motion.bvh import read_bvh
from ..orbit import orbit_cameras
from ..paper.capture import prepare_paper
from ..parallel import in_order
from ..png import write_png
from ..recordings import open_recording
from ..shape.driving import Playback, drive
from ..shape.model_file import load_model
from ..shots import Shot, render_in_order, write_shots
from .inputs import link_played, write_played
from .report import hand_over, median_seconds, seconds

SIZE, UHD = (1280, 1024), (3840, 2160)
TAKE_FRAMES, BANK_FRAMES = 60, 120  # of the large input
VIEWS = 12  # around the performer, for a median
PATHS = "take", "bank", "out", "cache", "plan", "model", "motion"

Results = dict[str, Any]


def main(job: Path) -> None:
    name, values = json.loads(job.read_bytes())
    probe: Callable[..., Results | None] = globals()[name]
    try:
        hand_over(probe(**{key: Path(each) if each and key in PATHS else each for key, each in values.items()}) or {})
    except VCapError as error:
        sys.exit(f"Error: {error}")


def enlarge(take: Path, bank: Path, out: Path) -> None:
    for name, source, count in (("take", take, TAKE_FRAMES), ("bank", bank, BANK_FRAMES)):
        if not (out / name).exists():
            write_played(open_recording(source), out / name, count, SIZE)


def lengthen(take: Path, bank: Path | None, out: Path, takes: list[int], banks: list[int]) -> None:
    for name, source, counts in (("take", take, takes), ("bank", bank or take, banks)):
        recording = open_recording(source)
        write_played(recording, out / name, min(len(recording), counts[0]))
        for count in counts:
            link_played(out / name, out / f"{name}{count}", count)


def warm(take: Path, bank: Path | None) -> None:
    capture = prepare(take, bank)
    capture.render(*_orbit(capture, SIZE)[0])


def reference(repeats: int) -> Results:
    return {"view": median_seconds(_published_networks(), [SIZE] * repeats)}


def views(take: Path, bank: Path | None, out: Path, repeats: int) -> Results:
    capture = prepare(take, bank)
    results = _medians([_view_times(capture, out / str(run)) for run in range(repeats)])
    results["uhd"] = _alone(capture, UHD)
    for name, size in (("one", SIZE), ("uhd", UHD)):
        image = capture.render(*_orbit(capture, size)[0])
        results[f"{name} png"] = median_seconds(partial(write_png, out / "one.png"), [image] * VIEWS)
    shots = _orbit(capture, SIZE)
    return results | {"again": seconds(_write, capture, shots, out / "0") / len(shots)}


def ratios(take: Path, bank: Path | None, out: Path, repeats: int) -> Results:
    """Of the networks' time to a view's. They take turns, since a shared machine's speed drifts within minutes."""
    capture, networks, rounds = prepare(take, bank), _published_networks(), []
    for run in range(repeats):
        slow = seconds(networks, SIZE)
        rounds.append({name: slow / value for name, value in _view_times(capture, out / str(run)).items()})
    return _medians(rounds)


def paper(take: Path, bank: Path | None) -> Results:
    capture = prepare_paper(take, bank)
    orbit = _orbit(capture, SIZE)
    return {"view": median_seconds(lambda view: capture.render(*view), orbit[:: -(-len(orbit) // VIEWS)])}


def stages(take: Path, bank: Path | None, cache: Path, out: Path | None = None) -> Results:
    """With an empty `cache`, or one that holds the bank. With `out`, each frame is rendered too."""
    recording = open_recording(take)
    frames = range(min(len(recording), TAKE_FRAMES))
    results = {"reading": seconds(lambda: [None for _ in in_order(recording.frame, frames)]) / len(frames)}
    results |= fit(bank, cache) if bank else {}
    results["tracking"] = seconds(prepare, take, bank, cache) / len(recording)
    results["loading"] = seconds(prepare, take, bank, cache)
    if out:
        capture = prepare(take, bank, cache)
        orbit = orbit_cameras(capture, SIZE)
        results["rendering"] = seconds(_write, capture, orbit, out) / len(orbit)
    return results | {"frames": len(recording)}


def fit(bank: Path, cache: Path) -> Results:
    return {"fitting": seconds(fit_performer, bank, cache), "bank frames": len(open_recording(bank))}


def cameras(take: Path, bank: Path | None, out: Path, plan: Path | None = None) -> Results:
    """A cameras.json of an orbit, or of the pictures that Blender planned."""
    capture = prepare(take, bank)
    shots = _orbit(capture, SIZE)
    if plan:
        request = messages.decode(plan.read_bytes(), plan.parent)
        assert isinstance(request, messages.RenderRequest)
        shots = [(view.frame, view.camera) for picture in request.pictures for view in picture.views if view]
    named = []
    for number, (frame, camera) in enumerate(shots):
        pose = capture.take.camera(frame).camera_from_world @ camera.world_from_camera
        named.append(NamedView(f"{number:04d}", frame, replace(camera, world_from_camera=pose)))
    write_cameras(out, named)
    return {"views": len(named)}


def generate(model: Path, motion: Path, length: float) -> Results:
    loaded, read = load_model(model), read_bvh(motion)
    began = time.perf_counter()
    count = sum(1 for _ in loaded.frames(drive(loaded, read, playback=Playback(loop=length))))
    return {"frame": (time.perf_counter() - began) / count}


def _published_networks() -> Callable[[tuple[int, int]], None]:
    """The networks alone, with random weights, which cost the same as trained ones."""
    networks = [each.eval().to(memory_format=torch.channels_last) for each in published_unets()]  # type: ignore[call-overload]

    def run(size: tuple[int, int]) -> None:
        with torch.inference_mode():
            for network in networks:
                channels = next(network.parameters()).shape[1]
                network(torch.rand(1, size[1], size[0], channels).permute(0, 3, 1, 2))

    run((64, 64))
    return run


def _view_times(capture: Capture, out: Path) -> Results:
    shared, shots = orbit_cameras(capture, SIZE, range(1)), _orbit(capture, SIZE)
    return {
        "one": _alone(capture, SIZE),
        "shared": seconds(lambda: list(map(len, render_in_order(capture, shared)))) / len(shared),
        "written": seconds(_write, capture, shots, out) / len(shots),
    }


def _alone(capture: Capture, size: tuple[int, int]) -> float:
    orbit, times = _orbit(capture, size), []
    for frame, camera in orbit[:: -(-len(orbit) // VIEWS)]:
        capture.render(frame, replace(camera, width=1, height=1))  # reads the frame
        times.append(seconds(capture.render, frame, camera))
    return float(np.median(times))


def _medians(rounds: list[Results]) -> Results:
    return {name: float(np.median([each[name] for each in rounds])) for name in rounds[0]}


def _orbit(capture: AnyCapture, size: tuple[int, int]) -> list[tuple[int, Camera]]:
    """One turn, with a new frame for each view."""
    return list(dict(orbit_cameras(capture, size, range(min(len(capture.take), TAKE_FRAMES)))).items())


def _write(capture: Capture, shots: list[tuple[int, Camera]], folder: Path) -> None:
    write_shots(capture, [Shot(folder / f"{number}.png", *shot) for number, shot in enumerate(shots)])
