"""`blender -b shot.blend -c vcap COMMAND`."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

import bpy

from ..engine import bake_folder, chunks
from ..engine.errors import VCapError
from ..engine.locks import locked
from .baking.operators import bake_range
from .baking.place import own_folder
from .farm.check import check_scene
from .farm.pack import pack
from .jobs import Job, run
from .performer import performers
from .planning import frame_range
from .preferences import findings
from .setup.operators import check, look_after_cache, set_up
from .shape.command import add_command
from .shots import render_shots
from .sources import resolve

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
        options.output,
        options.mode,
        options.cameras,
        options.start,
        options.end,
        options.format.upper(),
        chunk=options.chunk,
    )


def _bake(options: argparse.Namespace) -> Job:
    if not bpy.data.filepath:
        raise VCapError("Name the file to bake: blender -b shot.blend -c vcap bake")
    outcome = yield from bake_range(options.start, options.end)
    try:
        with ExitStack() as locks:  # other processes may be baking other frames of this file
            for folder in sorted(filter(Path.is_dir, map(own_folder, performers(bpy.context.scene)))):
                locks.enter_context(locked(folder / bake_folder.LOCK))
            bpy.ops.wm.save_mainfile()
    except (RuntimeError, OSError) as error:
        raise VCapError(f"Baked, but cannot save {bpy.data.filepath}: {error}") from error
    return outcome


def _check(options: argparse.Namespace) -> Job:
    frames = frame_range(bpy.context.scene, options.start, options.end)
    return check_scene(chunks.chunk_of(frames, options.chunk), options.purpose)


def _set_up(options: argparse.Namespace) -> Job:
    install, save = (resolve(text) if text else None for text in (options.install, options.save))
    return _reported(set_up(options.again, install, save))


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
    chunk = argparse.ArgumentParser(add_help=False, parents=[frames])
    chunk.add_argument("--chunk", default=chunks.WHOLE, metavar="I/N", help=chunks.HELP)

    render = commands.add_parser("render", parents=[chunk], help="render the scene's shots")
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

    ready = commands.add_parser("check", parents=[chunk], help="fail if a file is missing, or a bake is stale or short")
    ready.set_defaults(job=_check, purpose="ANY")
    purposes = ready.add_mutually_exclusive_group()
    for name, text in (("shots", "for `-c vcap render`: ignore bakes"), ("baked", "for Blender alone: require a bake")):
        purposes.add_argument(f"--{name}", dest="purpose", action="store_const", const=name.upper(), help=text)

    gather = commands.add_parser("pack", help="gather the scene and its files into a folder that can be moved")
    gather.set_defaults(job=lambda options: pack(resolve(options.output), options.baked))
    gather.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to make")
    gather.add_argument("--baked", action="store_true", help="leave the recordings out")

    cache = commands.add_parser("cache", help="show the size of the prepared recordings")
    cache.set_defaults(job=lambda options: look_after_cache(options.clear))
    cache.add_argument("--clear", action="store_true", help="delete what no running job is using")

    setup = commands.add_parser("setup", help="build the engine's environment")
    setup.set_defaults(job=_set_up)
    setup.add_argument("--again", action="store_true", help="rebuild one that is already set up")
    offline = setup.add_mutually_exclusive_group()
    offline.add_argument("--save", metavar="DIR", help="also keep its downloads here, for offline machines")
    offline.add_argument("--from", dest="install", metavar="DIR", help="use such a folder, and no network")
    commands.add_parser("doctor", help="check the engine").set_defaults(job=lambda _: _reported(check()))
    add_command(commands)
    return parser


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("vcap", execute))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
