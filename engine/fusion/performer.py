"""The performer: one rigged, clothed, textured surface, made from the bank's views."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
from scipy.spatial import cKDTree

from ..body.rig import Rig
from ..body.skeleton import MOVED_BY, NAMES, Pose, angles_of, branch
from ..body.template import load_template
from ..geometry.mesh import unit
from ..parallel import in_order
from ..progress import Progress, steps
from ..tracking.align import align_cloth, align_pose
from ..tracking.depth_pulls import depth_pulls
from ..tracking.nonrigid import Give, at_rest, build_graph, fit_offsets
from ..tracking.observation import Observation
from ..tracking.pulls import Pulls
from ..tracking.search import Search
from ..tracking.solver import Expectation, fit_pose
from .body_fit import INDEPENDENT_VIEWS, fit_body, held_spread
from .lighting import AMBIENT
from .surface import State, Surface, rig_surface
from .texture import Texture, fuse_texture
from .volume import StandIn, View, fuse_surface

ROUNDS = 4  # of laying the surface on the views and fusing them again
FIRST_REACH, LATER_REACH = 0.15, 0.04  # metres from the last surface within which the next may lie
ARM_CLEARANCE = 0.035  # metres between a forearm and the body, within which they fuse
DRESSING = Give(bend=0.008, stray=0.05)
MOVING = np.radians(12)  # a joint whose spread is wider than this is not being held


@dataclass(frozen=True)
class Performer:
    surface: Surface
    texture: Texture
    held: np.ndarray  # [ANGLES], the bank's usual pose

    def tailored(self, tailoring: np.ndarray) -> "Performer":
        """Bending as a take showed; see `body.tailoring`."""
        return replace(self, surface=self.surface.tailored(tailoring))


def build_performer(views: list[Observation], progress: Progress) -> Performer:
    fit = fit_body(views, progress)
    # A joint that was not held rests in the A-pose, and the bones that it moves are restless.
    moving = 1 - 1 / (1 + (fit.held.spread / MOVING) ** 4)
    rest, restless = fit.held.angles * (1 - moving), (MOVED_BY[:, 1:] * moving[::3]).max(axis=1)
    body = _arms_clear(load_template().rig(fit.shape), rest)
    stages = steps(range(ROUNDS + 1), "Fusing the surface", progress)
    next(stages)
    dressed, poses = _dress(body, views, fit.poses, fit.held)
    placed = [View(view, pose, np.zeros_like(body.surface)) for view, pose in zip(views, poses, strict=True)]
    stand_in = StandIn(dressed, rest, restless)
    surface = rig_surface(*fuse_surface(dressed, stand_in, placed, FIRST_REACH), body)
    texture = fuse_texture(surface, views, [surface.still(pose) for pose in poses], AMBIENT, restless)

    def align(view: tuple[Observation, Pose]) -> State:
        return align_cloth(surface, texture, view[0], align_pose(surface, texture, *view, held))

    for _ in stages:
        held = Expectation(fit.held.angles, held_spread(poses, fit.held.angles))
        states = list(in_order(align, zip(views, poses, strict=True)))
        poses, states = [state.pose for state in states], _centred(surface, views, states)
        placed = [
            View(view, state.pose, surface.graph.binding.blend(state.offsets))
            for view, state in zip(views, states, strict=True)
        ]
        last, surface = surface, rig_surface(*fuse_surface(surface.rig, stand_in, placed, LATER_REACH), body)
        carried = last.ties(surface.rig.surface[surface.graph.nodes], surface.rig.normals[surface.graph.nodes])
        states = [State(state.pose, carried.blend(state.offsets)) for state in states]
        texture = fuse_texture(surface, views, states, texture.light, restless)
    return Performer(surface, texture, fit.held.angles)


def _arms_clear(body: Rig, angles: np.ndarray) -> Rig:
    """The body at rest in this pose, but for arms that touch it: fused there, they would be webbed to it for good."""
    touching, angles = body.at_rest_in(angles), angles.copy()
    for side in ("Left", "Right"):
        shares = body.surface_binding.blend(MOVED_BY[:, [NAMES.index(side + name) for name in ("Arm", "ForeArm")]])
        others, forearm = touching.surface[shares[:, 0] < 0.05], touching.surface[shares[:, 1] > 0.2]
        if cKDTree(others).query(forearm)[0].min() < ARM_CLEARANCE:
            angles[angles_of(branch(side + "Arm")[:2])] = 0
    return body.at_rest_in(angles)


def _centred(surface: Surface, views: list[Observation], states: list[State]) -> list[State]:
    """Take out the offsets that the views have in common: those are the performer's shape, for fusing to keep."""
    nodes, weights = surface.graph.nodes, []
    for view, state in zip(views, states, strict=True):
        posed = surface.rig.pose(state.pose)
        weights.append((unit(view.camera.position - posed.points[nodes]) * posed.normals[nodes]).sum(axis=1) > -0.2)
    shares = np.array(weights, np.float32) / (np.sum(weights, axis=0, dtype=np.float32) + 0.1)
    common = np.einsum("fg,fgi->gi", shares, np.array([state.offsets for state in states]))
    return [State(state.pose, state.offsets - common) for state in states]


def _dress(body: Rig, views: list[Observation], poses: list[Pose], held: Expectation) -> tuple[Rig, list[Pose]]:
    """Stretch the body onto all the views' depth and outlines. It stands in wherever depth is missing, as on hair."""
    graph = build_graph(body, 0.03)
    offsets, rig = np.zeros((len(graph.nodes), 3), np.float32), body
    share = np.float32(np.sqrt(min(INDEPENDENT_VIEWS / len(views), 1)))

    def measure(tolerance: float, view: tuple[Observation, Pose]) -> tuple[Pose, Pulls]:
        pose = fit_pose(rig, view[1], Search(rig, view[0]).evidence, [0.01], held)
        posed = rig.pose(pose)
        return pose, at_rest(rig, posed, depth_pulls(rig, posed, view[0], tolerance))

    for tolerance in (0.025, 0.02, 0.015, 0.01):
        measured = list(in_order(partial(measure, tolerance), zip(views, poses, strict=True)))
        poses, pulls = [pose for pose, _ in measured], reduce(add, [pulls for _, pulls in measured])
        pulls = Pulls(pulls.points, pulls.directions * share, pulls.distances * share)
        offsets = fit_offsets(graph, pulls, offsets, np.zeros_like(offsets), DRESSING)
        rig = replace(
            body, points=np.vstack([body.surface + graph.binding.blend(offsets), body.points[len(body.normals) :]])
        )
    return rig, poses
