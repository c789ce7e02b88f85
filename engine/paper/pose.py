"""The paper's 17 keypoints, with the hidden ones extrapolated from the rigidity of torso and face (section 3.1).

The pose model gives a hidden point the depth of whatever hides it, and draws a face on the back of the head.
"""

import numpy as np

from ...models.paper import KEYPOINTS
from ..detection.keypoints import NAMES, Keypoints
from ..geometry.mesh import unit

# The nose, eyes and ears of an average head, in metres: to its left, up and forward.
FACE = np.array([[0, -0.02, 0.105], [0.032, 0.015, 0.08], [-0.032, 0.015, 0.08], [0.075, 0, 0], [-0.075, 0, 0]])
WIDTHS = {"shoulder": 0.33, "hip": 0.19}  # metres
SIDE_ON = 0.7  # of the torso's width: when the picture shows less, one side of it hides the other
FACE_SEEN = 0.55  # the least cosine of the torso to the sensor, and of the head to the torso, for a face to be believed


def completed(found: Keypoints, sensor: np.ndarray) -> np.ndarray:
    """[17, 3] in the world, for keypoints found from the position `sensor` [3]."""
    points = found.points[:KEYPOINTS].astype(float)
    ray, spine = unit(found.middle("shoulder") - sensor), unit(found.middle("shoulder") - found.middle("hip"))
    right = unit(np.cross(ray, spine))
    shown = sum(found.across(name) @ right for name in WIDTHS) / sum(WIDTHS.values())
    if abs(shown) < SIDE_ON:
        feet = (found.middle("big_toe") - found.middle("heel")) * found.confidence[NAMES.index("left_heel")]
        left_is_far = (points[0] - found.middle("ear") + feet) @ right > 0
        for name, width in WIDTHS.items():
            left = NAMES.index(f"left_{name}")
            far, near = (left, left + 1) if left_is_far else (left + 1, left)
            distances = np.linalg.norm(points[[near, far]] - sensor, axis=1)
            for index, beyond in (near, 0), (far, width * np.sqrt(1 - shown**2)):
                points[index] = sensor + unit(points[index] - sensor) * (distances.min() + beyond)

    forward = torso_direction(points)
    u, _, vt = np.linalg.svd((points[:5] - points[:5].mean(axis=0)).T @ (FACE - FACE.mean(axis=0)))
    head = (u * [1, 1, np.linalg.det(u @ vt)]) @ vt
    if min(-forward @ ray, forward @ head[:, 2]) > FACE_SEEN:
        points[:5] = points[:5].mean(axis=0) + (FACE - FACE.mean(axis=0)) @ head.T
    else:
        points[:5] = points[3:5].mean(axis=0) + FACE @ np.array([np.cross(spine, forward), spine, forward])
    return points


def head_direction(points: np.ndarray) -> np.ndarray:
    """Forward, in the frame of the eyes and the nose."""
    nose, left, right = points[:3]
    across, rise = unit(left - right), unit((left + right) / 2 - nose)
    lean = unit(FACE[1:3].mean(axis=0) - FACE[0])  # of that rise, in a level head
    return lean[1] * np.cross(across, rise) + lean[2] * rise


def torso_direction(points: np.ndarray) -> np.ndarray:
    """Square to the plane of the two shoulders and the left hip."""
    left, right, hip = points[[5, 6, 11]]
    return unit(np.cross(left - right, left - hip))
