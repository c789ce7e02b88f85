"""`blender -b shot.blend -c vcap COMMAND`."""

import argparse
import sys

import bpy

from ..engine.errors import VCapError
from .baking.operators import bake_range
from .jobs import Job, run
from .preferences import findings
from .setup.operators import check, set_up
from .shape.command import add_command
from .shots import render_shots

_handles: list[object] = []


def execute(arguments: list[str]) -> int:
    """Returns the exit status."""
    options = _parser().parse_args(arguments)
    try:
        outcome = run(options.job(options))
    except VCapError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    for note in outcome.notes:
        print(f"Note: {note}")
    print(outcome.summary, flush=True)
    return 0


def _render(options: argparse.Namespace) -> Job:
    return render_shots(
        options.output, options.mode, options.cameras, options.start, options.end, options.format.upper()
    )


def _bake(options: argparse.Namespace) -> Job:
    if not bpy.data.filepath:
        raise VCapError("Name the file to bake: blender -b shot.blend -c vcap bake")
    outcome = yield from bake_range(options.start, options.end)
    try:
        bpy.ops.wm.save_mainfile()
    except RuntimeError as error:
        raise VCapError(f"Baked, but cannot save {bpy.data.filepath}: {error}") from error
    return outcome


def _reported(job: Job) -> Job:
    try:
        return (yield from job)
    finally:
        print(*findings, sep="\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="blender -b FILE -c vcap")
    commands = parser.add_subparsers(required=True)
    frames = argparse.ArgumentParser(add_help=False)
    frames.add_argument("-s", "--start", type=int, help="the first scene frame (default: the scene's)")
    frames.add_argument("-e", "--end", type=int, help="the last scene frame, included (default: the scene's)")

    render = commands.add_parser("render", parents=[frames], help="render the scene's shots")
    render.set_defaults(job=_render)
    render.add_argument("-o", "--output", required=True, metavar="DIR", help="writes DIR/<camera>/<frame>.png")
    render.add_argument(
        "--format", type=str.lower, choices=["png", "exr", "mov", "mp4"], default="png", help="exr has passes"
    )
    choice = render.add_mutually_exclusive_group()
    choice.add_argument("--cameras", default="", metavar="A,B", help="cameras by name (default: each animated camera)")
    choice.add_argument(
        "--markers",
        dest="mode",
        action="store_const",
        const="MARKERS",
        default="ANIMATED",
        help="the cut that the timeline's markers define",
    )
    commands.add_parser("bake", parents=[frames], help="bake what has changed, and save the file").set_defaults(
        job=_bake
    )
    setup = commands.add_parser("setup", help="build the engine's environment")
    setup.add_argument("--again", action="store_true", help="rebuild one that is already set up")
    setup.set_defaults(job=lambda options: _reported(set_up(options.again)))
    commands.add_parser("doctor", help="check the engine").set_defaults(job=lambda _: _reported(check()))
    add_command(commands)
    return parser


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("vcap", execute))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
