"""`vcap shape` and `vcap export`. Like the other commands, each imports what it needs."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..errors import VCapError
from ..motion.roles import AXIS_NAMES
from ..options import Cache, Seed, parse_frames
from ..source import Source
from ..source_options import with_source_options
from ..terminal import shown_progress

if TYPE_CHECKING:
    from ..capture import Capture
    from ..progress import Progress

app = typer.Typer(help="Turn skeletal motion into mesh sequences.", no_args_is_help=True)

FORMATS = "Its ending chooses the format: .npz, .obj, .ply, .pc2, .glb or .bvh. OBJ and PLY make a folder of that name."
Frames = Annotated[str, Option(metavar="A:B", help="Only these frames, from 0, with B excluded.")]
Fps = Annotated[float | None, Option(min=0.1, max=1000, help="Frames per second.", show_default="the input's")]
Triangles = Annotated[int | None, Option(min=100, help="The most triangles that the mesh may have.")]
Morphs = Annotated[int, Option(min=0, max=64, help="In a GLB, morph targets that add the corrections to skinning.")]


class Decoder(StrEnum):
    corrections = "corrections"
    direct = "direct"


Axis = StrEnum("Axis", {name: name for name in AXIS_NAMES})  # type: ignore[misc]


@app.command()
def skeleton(
    meshes: Annotated[Path, Argument(help="A folder of OBJ or PLY files, or an .npz of vertices and faces.")],
    out: Annotated[Path, Option("--out", "-o", help="The BVH file to write.")],
    fps: Fps = None,
) -> None:
    """Fit a humanoid skeleton to a person's mesh sequence."""
    from ..motion.bvh import write_bvh
    from .mesh_files import read_meshes
    from .skeleton import fit_skeleton

    _require_suffix(out, ".bvh")
    with shown_progress() as progress:
        motion = fit_skeleton(read_meshes(meshes, progress), progress)
    write_bvh(out, replace(motion, frame_time=1 / fps) if fps else motion)
    typer.echo(f"Wrote {len(motion)} frames of {len(motion.names)} joints to {out}")


@app.command()
@with_source_options
def train(
    source: Source,
    out: Annotated[Path, Option("--out", "-o", help="The model to write.")],
    more: Annotated[list[Path] | None, Argument(help="More sequences of that topology, or takes of that bank.")] = None,
    motion: Annotated[
        list[Path] | None, Option(help="Each sequence's skeleton, as BVH.", show_default="fitted")
    ] = None,
    frames: Frames = ":",
    hold_out: Annotated[
        int | None, Option(min=2, metavar="N", help="Also leave out every Nth frame of meshes.")
    ] = None,
    decoder: Annotated[Decoder, Option(help="Corrections on top of skinning, or the paper's.")] = Decoder.corrections,
    bank: Source | None = None,
    triangles: Triangles = None,
    seed: Seed = 0,
    cache: Cache = None,
) -> None:
    """Learn a shape model from takes, or from mesh sequences: folders of OBJ or PLY files, or .npz files."""
    from ..exporting.formats import check_spares
    from .mesh_files import holds_meshes
    from .model_file import save_model

    sources = [source.path, *(more or [])]
    check_spares(out, [*sources, *(motion or []), *([bank.path] if bank else [])])
    if out.is_dir():
        raise VCapError(f"{out} is a folder, and a model is one file. Give -o a file's name.")
    direct = decoder == Decoder.direct
    with shown_progress() as progress:
        if motion or hold_out or any(map(holds_meshes, sources)):
            from .sequences import read_sequences, train_sequences

            sequences = read_sequences(sources, motion or [], frames, hold_out, progress)
            model, notes = train_sequences(sequences, direct, seed, triangles, progress)
        else:
            from .takes import TRIANGLES, train_performer

            if len(sources) > 1 and bank is None:
                raise VCapError("Several takes make one model only if they share a bank. Give it with --bank.")
            takes = [_take(replace(source, path=path), bank, frames, out, cache, progress) for path in sources]
            model, notes = train_performer(takes, direct, seed, triangles or TRIANGLES, progress), []
    save_model(out, model)
    typer.echo("\n".join([*notes, f"Wrote {out}: {out.stat().st_size / 1e6:.2f} MB"]))


@app.command()
def generate(
    model: Annotated[Path, Argument(help="A shape model, or the word `body` for the built-in one.")],
    motions: Annotated[list[Path], Argument(help="BVH files or folders: a GLB's clips, or else played in turn.")],
    out: Annotated[Path, Option("--out", "-o", help=f"What to write. {FORMATS}")],
    fps: Fps = None,
    loop: Annotated[float | None, Option(min=0.01, metavar="SECONDS", help="Repeat each motion for this long.")] = None,
    in_place: Annotated[bool, Option("--in-place", help="Keep the body over the origin.")] = False,
    blend: Annotated[float, Option(min=0, max=3600, metavar="SECONDS", help="How long two motions overlap.")] = 0.5,
    seed: Annotated[int | None, Option(min=0, help="Sample a variation of the folds and flesh.")] = None,
    variation: Annotated[float | None, Option(min=0, max=5, help="How much.", show_default="1 with --seed")] = None,
    joint_map: Annotated[Path | None, Option("--map", help="A joint map, as `vcap shape map` writes.")] = None,
    up: Annotated[Axis | None, Option(case_sensitive=False, help="The motion's up axis.", show_default="found")] = None,
    triangles: Triangles = None,
    morphs: Morphs = 0,
) -> None:
    """Make a mesh for each frame of a motion."""
    from functools import reduce

    from ..exporting.formats import destination, write_clips
    from ..motion.bvh import read_bvh
    from ..motion.files import find_motions, read_map
    from ..motion.humanoid import axis
    from . import driving
    from .model_file import load_model, model_path
    from .simplifying import simplified

    files = find_motions(motions)
    made = destination(out, [model, *files.values()])
    loaded, read = load_model(model_path(model)), {name: read_bvh(file) for name, file in files.items()}
    in_turn = out.suffix.lower() != ".glb"
    playback = driving.Playback(
        fps=fps or (1 / next(iter(read.values())).frame_time if in_turn and len(read) > 1 else None),
        loop=loop,
        in_place=in_place,
        variation=float(seed is not None) if variation is None else variation,
        seed=seed or 0,
        joints=read_map(joint_map) if joint_map else {},
        up=axis(up) if up else None,
    )
    clips = {name: driving.drive(loaded, motion, files[name], playback) for name, motion in read.items()}
    if in_turn:
        clips = {out.stem: reduce(lambda first, second: driving.blend(loaded, first, second, blend), clips.values())}
    with shown_progress() as progress:
        write_clips(out, simplified(loaded, triangles, progress), clips, morphs, progress)
    typer.echo(f"Wrote {sum(map(len, clips.values()))} frames to {made}")


@app.command("map")
def joint_map(
    motion: Annotated[Path, Argument(help="A BVH file.")],
    out: Annotated[Path, Option("--out", "-o", help="The joint map to write, as JSON.")],
) -> None:
    """Write which of a motion's joints are taken for which, to correct and pass to `generate --map`."""
    from ..motion.bvh import read_bvh
    from ..motion.files import write_map
    from ..motion.joints import suggest_map

    _require_suffix(out, ".json")
    write_map(out, chosen := suggest_map(read_bvh(motion)))
    typer.echo("\n".join([*(f"{role:14}{name}" for role, name in chosen.items()), f"Wrote {out}"]))
    if not chosen:
        typer.echo(f"Note: no humanoid was found in {motion}. Fill in every joint's name.", err=True)


@with_source_options
def export(
    source: Source,
    out: Annotated[Path, Option("--out", "-o", help=f"What to write. {FORMATS}")],
    bank: Source | None = None,
    frames: Frames = ":",
    triangles: Triangles = None,
    morphs: Morphs = 8,
    cache: Cache = None,
) -> None:
    """Write a take's tracked motion or meshes, in metres, with Y up."""
    from ..exporting.formats import destination

    made = destination(out, [each.path for each in (source, bank) if each])
    with shown_progress() as progress:
        capture, chosen = _take(source, bank, frames, out, cache, progress)

        from ..exporting.takes import export_take

        export_take(out, capture, chosen, triangles, morphs, progress)
    typer.echo(f"Wrote {len(chosen)} frames to {made}")


def _take(
    source: Source, bank: Source | None, frames: str, out: Path, cache: Path | None, progress: "Progress"
) -> "tuple[Capture, range]":
    from ..recordings import open_recording
    from ..shots import check_destination

    recordings = [open_recording(path) for path in (source, bank) if path]
    chosen = parse_frames(frames, len(recordings[0]))
    check_destination(out.parent, recordings)

    from ..capture import prepare

    capture = prepare(source, bank, cache, progress)
    for note in capture.notes:
        typer.echo(f"Note: {note}", err=True)
    return capture, chosen


def _require_suffix(out: Path, suffix: str) -> None:
    if out.suffix.lower() != suffix:
        raise VCapError(f"This writes a {suffix} file. Give -o a name that ends in {suffix}, not {out.name}.")
