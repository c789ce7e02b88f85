"""Any humanoid's motion as a clip of a shape model, and what can be done with clips in its latent space."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.interpolate import CubicSpline

from ..errors import VCapError
from ..motion.bvh import MOST_FRAMES
from ..motion.editing import continuing, ease, in_place, looped
from ..motion.humanoid import understand
from ..motion.motion import Motion, joined
from ..motion.retarget import retarget
from .corrections import Latents
from .model import Clip, ShapeModel
from .network import LATENT

SAME = 1e-3  # of the body's size, by which a bone may differ in a copy of the model's own skeleton
VARIATION = 0.5  # of the training frames' spread in the latent space, at a variation of 1
DRIFT = 0.7  # seconds in which a variation changes


@dataclass(frozen=True)
class Playback:
    """How a motion is played."""

    fps: float | None = None  # by default a mesh for each of its frames
    loop: float | None = None  # seconds to repeat it for
    in_place: bool = False
    variation: float = 0.0
    seed: int = 0
    joints: dict[str, str] = field(default_factory=dict)  # a joint map
    up: np.ndarray | None = None  # [3], in the motion's axes, if the guess is wrong


PLAINLY = Playback()


def drive(model: ShapeModel, motion: Motion, name: object = "The motion", playback: Playback = PLAINLY) -> Clip:
    """Motion on the model's own skeleton is used as it is. `name` is for messages."""
    step = 1 / playback.fps if playback.fps else motion.frame_time
    duration = (len(motion) - 1) * motion.frame_time
    if max(duration, playback.loop or 0) / step > MOST_FRAMES:
        raise VCapError(f"{name} would make over {MOST_FRAMES} frames. Lower the frame rate, or shorten the loop.")
    frames = np.arange(int(duration / step + 0.01) + 1) * (step / motion.frame_time)
    own = on_own_skeleton(model.poses, motion, model.skin.size())
    if own is None:
        posed = retarget(understand(motion, name, playback.joints, playback.up), model.humanoid, frames)
        own = replace(posed.of_joints(np.arange(len(model.poses.names))), tips=model.poses.tips)
    elif playback.fps:
        own = own.at(frames)
    own = replace(own, frame_time=step)
    if playback.loop:
        own = looped(own, max(round(playback.loop / step), 1), model.up)
    clip = model.clip(in_place(own, model.up) if playback.in_place else own)
    return varied(model, clip, playback.variation, playback.seed) if playback.variation else clip


def on_own_skeleton(own: Motion, motion: Motion, size: float) -> Motion | None:
    """The motion with its joints in `own`'s order, if it has the same bones."""
    names = [name.lower() for name in motion.names]
    ours = [name.lower() for name in own.names]
    if sorted(names) != sorted(ours):
        return None
    motion = motion.of_joints(np.arange(len(ours)) if names == ours else np.array([names.index(n) for n in ours]))
    gaps = np.abs(motion.offsets - own.offsets)[own.parents >= 0]
    return motion if (motion.parents == own.parents).all() and (gaps <= SAME * size).all() else None


def varied(model: ShapeModel, clip: Clip, amount: float, seed: int) -> Clip:
    """The same poses, with folds and flesh sampled near them: a smooth random walk in the latent space."""
    if model.corrections is None:
        return clip
    times = np.arange(len(clip)) * clip.motion.frame_time / DRIFT
    knots = np.random.default_rng(seed).normal(size=(int(times[-1]) + 2, LATENT))
    noise = CubicSpline(np.arange(len(knots)), knots, bc_type="clamped")(times)
    codes = clip.latents.codes + amount * VARIATION * model.corrections.liveliness * noise
    return Clip(clip.motion, Latents(codes, clip.latents.trust))


def mix(first: Clip, second: Clip, shares: np.ndarray) -> Clip:
    """Two clips of one length, with each pose and code its share [T] of the way from the first to the second."""
    a, b, share = first.latents, second.latents, shares[:, None]
    latents = Latents(a.codes + share * (b.codes - a.codes), a.trust + share * (b.trust - a.trust))
    return Clip(first.motion.mixed(second.motion, shares), latents)


def blend(model: ShapeModel, first: Clip, second: Clip, seconds: float) -> Clip:
    """The first and then the second, which goes on from where the first is and overlaps it by `seconds`."""
    overlap = min(round(seconds / first.motion.frame_time), len(first), len(second))
    cut, meeting = len(first) - overlap, overlap // 2
    move = continuing(first.motion[min(cut + meeting, len(first) - 1) :], second.motion[meeting:], model.up)
    second = replace(second, motion=second.motion.moved(move))
    parts = [
        first[:cut],
        mix(first[cut:], second[:overlap], ease(np.arange(1, overlap + 1) / (overlap + 1))),
        second[overlap:],
    ]
    codes, trust = np.vstack([p.latents.codes for p in parts]), np.vstack([p.latents.trust for p in parts])
    return Clip(joined([part.motion for part in parts]), Latents(codes, trust))
