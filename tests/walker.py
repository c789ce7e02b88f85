"""A walk worked out by hand, and a small clothed person who performs it. Run, it writes both to a folder."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from vcap.engine.motion.bvh import write_bvh
from vcap.engine.motion.motion import still_skeleton
from vcap.engine.motion.rotations import FORWARD, UP, X, about
from vcap.engine.shape.driving import drive
from vcap.engine.shape.meshes import Look, Meshes, encode_image
from vcap.engine.shape.model_file import BUILT_IN, load_model, save_model
from vcap.engine.shape.simplifying import simplified
from vcap.engine.shape.training import train

# In centimetres, with wider hips and longer shins than the built-in body's.
TRUNK = {"pelvis": ("", 0, 100), "belly": ("pelvis", 0, 115), "chest": ("belly", 0, 135), "head": ("chest", 0, 165)}
LIMBS = {"collar": ("chest", 4, 148), "uparm": ("collar", 19, 148), "elbow": ("uparm", 49, 148)}
LIMBS |= {"wrist": ("elbow", 75, 148), "thigh": ("pelvis", 13, 96), "knee": ("thigh", 13, 56), "ankle": ("knee", 13, 8)}
STRIDE, CYCLE = 80, 30  # centimetres and frames


def walk():
    """Two strides along +Z, ending as it began. The left foot is planted on frames 0-15 and 30-45."""
    rows = dict(TRUNK)
    for side, sign in ("L_", 1), ("R_", -1):
        rows |= {side + name: (side * (up in LIMBS) + up, sign * x, y) for name, (up, x, y) in LIMBS.items()}
    names = tuple(rows)
    parents = np.array([names.index(up) if up else -1 for up, _, _ in rows.values()])
    skeleton = still_skeleton(names, parents, np.array([[x, y, 0.0] for _, x, y in rows.values()]), 1 / 30)
    tips = {"head": 18 * UP, "L_wrist": 17 * X, "R_wrist": -17 * X}
    tips |= {side + "ankle": 18 * FORWARD - 6 * UP for side in ("L_", "R_")}
    time = np.arange(2 * CYCLE + 1) / CYCLE
    wave, turns = np.sin(2 * np.pi * time), np.tile(np.eye(3), (len(time), len(names), 1, 1))
    turns[:, names.index("chest")] = about(UP, 10 * wave)
    for side, sign, phase in ("L_", 1, time % 1), ("R_", -1, (time + 0.5) % 1):
        lifted = np.clip(2 * phase - 1, 0, 1)
        ahead = STRIDE * (0.25 - phase + lifted**2 * (3 - 2 * lifted))
        down = 82 - 14 * np.sin(np.pi * lifted)
        reach, lean = np.hypot(ahead, down), np.degrees(np.arctan2(ahead, down))
        for name, own, other, way in ("thigh", 40, 48, 1), ("knee", 48, 40, -1):
            bend = np.degrees(np.arccos((own**2 + reach**2 - other**2) / (2 * own * reach)))
            turns[:, names.index(side + name)] = about(X, -lean - way * bend)
        arm = about(X, 30 * sign * np.cos(2 * np.pi * time)) @ about(FORWARD, -65 * sign)
        turns[:, names.index(side + "uparm")] = arm
        turns[:, [names.index(side + "elbow"), names.index(side + "wrist")]] = (
            arm @ about(UP, -sign * (45 + 30 * wave))
        )[:, None]
    skeleton = replace(skeleton, tips={names.index(name): tip for name, tip in tips.items()})
    return skeleton.posed(turns, 94 * UP + STRIDE * time[:, None] * FORWARD)


def film(body, walk):
    """Textured meshes and their motion. The belly swells by up to 4 cm as the left thigh swings, as no skinning can."""
    image = np.dstack([*np.mgrid[:256, :256], np.full((256, 256), 90)]).astype(np.uint8)
    small = simplified(replace(body, look=Look(body.look.uvs, body.look.uv_faces, encode_image(image))), 3000)
    clip, rest = drive(small, walk), small.skin.rest
    belly = np.exp(-((rest - [0, 1.1, 0.12]) ** 2).sum(axis=1) / 0.02)[:, None] * FORWARD
    swings = clip.motion.parent_from_joints()[:, clip.motion.names.index("LeftUpLeg"), 1, 2]
    amounts = 0.04 * (swings - swings.mean()) / np.abs(swings - swings.mean()).max()
    poses = small.skin.posed_from_rest(clip.motion)
    vertices = np.array([small.skin.binding.skin(rest + amount * belly, pose) for amount, pose in zip(amounts, poses)])
    return Meshes(vertices, small.faces, small.look, 1 / 30), clip.motion


def learn(meshes, motion):
    """Trained on the even frames of the first stride and a half."""
    return train(meshes[:46:2], motion[:46:2])


if __name__ == "__main__":
    write_bvh(Path(sys.argv[1]) / "walk.bvh", walk())
    save_model(Path(sys.argv[1]) / "walker.shape", learn(*film(load_model(BUILT_IN), walk())))
