"""`blender -b shot.blend -c vcap render`."""

import argparse
import sys

import bpy

from ..engine.errors import VCapError
from .jobs import run
from .shots import render_shots

_handles: list[object] = []


def execute(arguments: list[str]) -> int:
    """Returns the exit status."""
    options = _parser().parse_args(arguments)
    try:
        outcome = run(render_shots(options.output, options.mode, options.cameras, options.start, options.end))
    except VCapError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    for note in outcome.notes:
        print(f"Note: {note}")
    print(outcome.summary, flush=True)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="blender -b FILE -c vcap")
    render = parser.add_subparsers(required=True).add_parser("render", help="render the scene's shots")
    render.add_argument("-o", "--output", required=True, metavar="DIR", help="writes DIR/<camera>/<frame>.png")
    render.add_argument("-s", "--start", type=int, help="the first scene frame (default: the scene's)")
    render.add_argument("-e", "--end", type=int, help="the last scene frame, included (default: the scene's)")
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
    return parser


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("vcap", execute))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
