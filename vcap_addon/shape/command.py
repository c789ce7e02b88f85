"""`blender -b -c vcap shape`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ...engine.motion.files import find_motions, read_map
from ...engine.motion.roles import AXIS_NAMES, ROLES
from ...engine.shape.messages import Performance
from ..jobs import Job
from ..sources import resolve
from .exporting import FORMATS, convert_files


def add_command(commands: argparse._SubParsersAction) -> None:
    shape = commands.add_parser("shape", help="convert BVH files to mesh sequences")
    shape.set_defaults(job=_convert)
    shape.add_argument("motions", nargs="+", metavar="BVH", help="files, or folders of them")
    shape.add_argument("-o", "--output", required=True, metavar="DIR", help="gets a result named after each file")
    shape.add_argument("--model", metavar="FILE", help="a shape model (default: the built-in body)")
    shape.add_argument("--format", type=str.lower, choices=[*FORMATS, "usd"], default="pc2", help="default: pc2")
    shape.add_argument("--fps", type=_within(float, 0.1, 1000), help="default: each file's own")
    shape.add_argument("--loop", type=_within(float, 0.01, 1e6), metavar="SECONDS", help="repeat each for this long")
    shape.add_argument("--in-place", action="store_true", help="keep the body over the origin")
    shape.add_argument("--seed", type=_within(int, 0, 2**31), help="sample a variation of the folds and flesh")
    shape.add_argument("--map", metavar="FILE", help="a joint map")
    shape.add_argument("--up", type=str.lower, choices=AXIS_NAMES, help="the motions' up axis (default: found)")
    shape.add_argument("--triangles", type=_within(int, 100, 2**31), help="the most that the mesh may have")
    shape.add_argument("--morphs", type=_within(int, 0, 64), default=0, help="corrective morph targets in a GLB")


def _within(kind: type, low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return kind(text)

    return number


def _convert(options: argparse.Namespace) -> Job:
    files = find_motions([resolve(motion) for motion in options.motions])
    joints = read_map(resolve(options.map)) if options.map else {}
    played = options.fps, options.loop, options.in_place, float(options.seed is not None), options.seed or 0
    how = Performance("", Path(), *played, [joints.get(role, "") for role in ROLES], options.up)
    model, folder = resolve(options.model) if options.model else None, resolve(options.output)
    return convert_files(model, files, folder, f".{options.format}", how, options.triangles, options.morphs)
