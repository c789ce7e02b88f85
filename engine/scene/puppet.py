"""A capture as data that Blender can play by itself: a skinned mesh, its motion, and its bank's views."""

import hashlib

import cv2
import numpy as np

from ..body.skeleton import NAMES, PARENTS
from ..camera import transform
from ..capture import Capture
from ..coverage import BACKDROP, SEEN, coverage_picture
from ..fusion.surface import Surface
from ..geometry.mesh import unit
from ..messages import OFFSET_RANGE, BankViews, Puppet
from ..parallel import in_order
from ..preparation import Footage, bank_views
from .passes import confidence
from .recordings import contents_key

GLANCES = 12  # frames of the take, for what it saw
FORWARD, ACROSS = 0.27, 0.52  # metres: ears to nose plus heels to toes, and the shoulders' width plus the hips'
CARD = 128, 224  # pixels


def identity(capture: Capture) -> str:
    """Differs when the recordings, the performer or the tracking do, wherever the recordings lie."""
    digest = hashlib.sha256(capture.performer.texture.colors.tobytes())
    for frame in _glances(capture):
        digest.update(capture.joints(frame).round(4).tobytes())
    recordings = [capture.take, *([capture.bank.recording] if capture.bank else [])]
    return contents_key(recordings) + digest.hexdigest()[:16]


def _glances(capture: Capture) -> list[int]:
    return np.unique(np.linspace(0, len(capture.take) - 1, GLANCES).round().astype(int)).tolist()


def build_puppet(capture: Capture) -> Puppet:
    surface, atlas = capture.performer.surface, capture.atlas
    states = [capture.state(frame) for frame in range(len(capture.take))]
    standing_from_rest = np.eye(4)
    standing_from_rest[2, 3] = -surface.vertices[:, 2].min()
    bone_from_standing = surface.rig.bone_from_rest @ np.linalg.inv(standing_from_rest)
    vertices, heads = transform(standing_from_rest, surface.vertices), np.linalg.inv(bone_from_standing)[:, :3, 3]
    offsets = (np.array([state.offsets for state in states]) / OFFSET_RANGE + 0.5) * 65535
    seen = np.max(list(in_order(lambda frame: confidence(capture, capture.live(frame)), _glances(capture))), axis=0)
    return Puppet(
        vertices=vertices,
        faces=surface.faces,
        uvs=atlas.uvs[atlas.faces],
        texture=_encoded(".jpg", atlas.image),
        seen=seen / SEEN,
        names=NAMES,
        parents=PARENTS,
        heads=heads,
        tails=_tails(surface, vertices, heads),
        bones=surface.to_bones.indices,
        bone_weights=surface.to_bones.weights,
        world_from_rest=np.array([surface.rig.skeleton.articulate(state.pose)[0] for state in states])
        @ bone_from_standing,
        offsets=_encoded(".png", offsets.round().clip(0, 65535).astype(np.uint16)),
        nodes=(surface.to_nodes.indices + 0.5) / offsets.shape[1],
        node_weights=surface.to_nodes.weights,
    )


def _tails(surface: Surface, vertices: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """At a bone's first child, or else across the part that it moves."""
    sums = surface.to_bones.gather(np.column_stack([vertices, np.ones(len(vertices))]), len(heads))
    middles = (sums[:, :3] + heads - [0, 0, 0.02]) / (sums[:, 3:] + 1)
    children = [np.flatnonzero(bone == PARENTS) for bone in range(len(heads))]
    return np.array(
        [heads[below[0]] if len(below) else 2 * middles[bone] - heads[bone] for bone, below in enumerate(children)]
    )


def picture_views(capture: Capture, bank: Footage) -> BankViews:
    def card(frame: int) -> tuple[float, np.ndarray]:
        seen = bank.observe(frame)
        assert seen
        # Only offsets across the picture count: from the side, the far shoulder takes the near one's depth.
        person = seen.keypoints
        right = unit(np.cross(person.middle("hip") - seen.camera.position, seen.floor.up))
        forward = person.points[0] - person.middle("ear") + person.middle("big_toe") - person.middle("heel")
        left = person.across("shoulder") + person.across("hip")
        angle = np.arctan2(-forward @ right / FORWARD, left @ right / ACROSS)
        scale = min(CARD[0] / seen.matte.shape[1], CARD[1] / seen.matte.shape[0])
        cut = np.where(seen.matte[..., None], seen.color, np.uint8(BACKDROP))
        small = cv2.resize(cut, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[: CARD[1], : CARD[0]]
        spare = np.array(CARD[::-1]) - small.shape[:2]
        framed = np.pad(small, [*zip(spare // 2, spare - spare // 2), (0, 0)], constant_values=BACKDROP)
        return angle, cv2.putText(framed, str(frame), (4, 22), 0, 0.7, (255,) * 3, 2, cv2.LINE_AA)

    frames = bank_views(bank)
    angles, cards = zip(*in_order(card, frames), strict=True)
    coverage = coverage_picture(capture.performer)[..., :3]
    return BankViews(frames, np.array(angles), _encoded(".jpg", np.hstack(cards)), _encoded(".png", coverage))


def _encoded(suffix: str, image: np.ndarray) -> np.ndarray:
    return cv2.imencode(suffix, image[..., ::-1])[1].ravel()
