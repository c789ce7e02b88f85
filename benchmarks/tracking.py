"""How well a take is tracked.

python benchmarks/tracking.py CASE         a simulated case, against its true joints
python benchmarks/tracking.py RECORDING    a take with no bank, against its own depth and colour
"""

import sys
from pathlib import Path

import numpy as np

from vcap.engine.body.skeleton import NAMES
from vcap.engine.capture import prepare
from vcap.engine.choices import Choices
from vcap.engine.evaluation.case import flattened, subject_box
from vcap.engine.evaluation.metrics import psnr
from vcap.engine.parallel import in_order
from vcap.engine.recordings import open_recording
from vcap.engine.rendering.view import render_view
from vcap.engine.tracking.observation import Observation

LIMBS = ("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")
JOINTS = [side + name for side in ("Left", "Right") for limb in LIMBS for name in limb]
HIDDEN = 5  # every this many frames


def against_joints(case: Path) -> None:
    capture, stored = prepare(case / "take", case / "bank"), np.load(case / "truth/take_joints.npz")
    true = stored["positions"][:, [stored["names"].tolist().index(name) for name in JOINTS]]
    ours = np.array([capture.joints(frame)[[NAMES.index(name) for name in JOINTS]] for frame in range(len(true))])
    errors = np.linalg.norm(ours - true - (ours - true).mean(axis=0), axis=2)
    straight, crossed = (
        np.linalg.norm(ours - np.roll(true, by, axis=1), axis=2).reshape(-1, 2, len(LIMBS), 3).sum(axis=(1, 3))
        for by in (0, len(JOINTS) // 2)
    )
    print(f"joints, less their constant offsets: mean {1e3 * errors.mean():.1f} mm, worst {1e3 * errors.max():.0f} mm")
    print(f"frames in which the arms or the legs fit better exchanged: {(crossed < straight).any(axis=1).sum()}")


def against_itself(source: Path) -> None:
    """The hidden frames are left out of the bank, and rendered with no picture. Tracking still sees them."""
    hidden = range(HIDDEN - 1, len(open_recording(source)), HIDDEN)
    capture = prepare(source, bank_choices=Choices(skipped=hidden))

    def depth_gap(frame: int) -> float:
        filmed = capture.live(frame).filmed
        return np.median(np.abs(filmed.sight.front - filmed.seen.depth)[filmed.seen.depth > 0]) if filmed else np.inf

    def predictions(frame: int) -> list[float]:
        seen, before = capture.footage.observe(frame), capture.footage.observe(frame - 1)
        if seen is None or before is None:
            return [np.nan, np.nan]
        blind = capture.live_in(capture.state(frame), None)
        drawn = render_view(capture.performer, blind, seen.camera, capture.blender)
        true, last = _cut_out(seen), np.zeros_like(drawn)
        rows, columns = np.nonzero(before.depth)
        x, y = seen.camera.project(before.camera.unproject(columns, rows, before.depth[rows, columns]))[:, :2].T
        for dx, dy in np.ndindex(3, 3):
            at = (
                (y + dy - 0.5).astype(int).clip(0, len(last) - 1),
                (x + dx - 0.5).astype(int).clip(0, last.shape[1] - 1),
            )
            last[at] = _cut_out(before)[rows, columns]
        box = subject_box(true)
        return [psnr(flattened(image[box]), flattened(true[box])) for image in (drawn, last)]

    frames = range(len(capture.take))
    gaps = 1e3 * np.array(list(in_order(depth_gap, frames)))
    print(f"median distance to the sensor's depth: {np.percentile(gaps, 95):.1f} mm or less in 95% of frames")
    ours, points = np.nanmean(list(in_order(predictions, hidden)), axis=0)
    print(f"{len(hidden)} hidden frames: {ours:.2f} dB; the frame before, as 3x3 points, {points:.2f} dB")
    joints, times = np.array([capture.joints(frame) for frame in frames]), capture.take.times
    speeds = np.linalg.norm(np.diff(joints, axis=0), axis=2) / np.diff(times)[:, None]
    print(f"the fastest joint moves at {speeds.max():.1f} m/s")


def _cut_out(seen: Observation) -> np.ndarray:
    return np.dstack([seen.color, 255 * seen.matte.view(np.uint8)])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    (against_joints if (path / "truth").is_dir() else against_itself)(path)
