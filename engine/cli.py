"""The `vcap` command. Each command imports what it needs, so that help and mistakes are answered at once."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import upkeep
from .bench.command import bench
from .errors import VCapError, out_of_memory_explained
from .evaluation.command import evaluate
from .memory import collect_seldom
from .options import AsJson, Cache, Seed, parse_size
from .recorder.command import record
from .render_command import render
from .shape import commands as shape
from .source import Source
from .source_options import with_source_options
from .terminal import shown_progress
from .training.command import train

app = typer.Typer(
    help="Volumetric capture from one RGBD camera.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

NewFolder = Annotated[Path, Option("--out", "-o", help="The folder to make; it must be new or empty.")]


class Sensor(StrEnum):
    tof = "tof"
    stereo = "stereo"
    phone = "phone"


def main() -> None:
    """The entry point."""
    collect_seldom()
    try:
        with out_of_memory_explained():
            app(prog_name="vcap")
    except VCapError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None


@app.command()
def demo(out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")] = Path("vcap-demo")) -> None:
    """Render the sample recording as an orbit video, and as a .blend if Blender is present."""
    from .demo import run_demo

    with shown_progress() as progress:
        made = run_demo(out, progress)
    for path in made:
        typer.echo(f"Wrote {path}")


app.command()(record)


@app.command()
@with_source_options
def info(source: Source, as_json: AsJson = False) -> None:
    """Describe a recording."""
    from .recordings import open_recording
    from .recordings.summary import summarize

    summary = summarize(open_recording(source))
    rows = [
        *((key, value) for key, value in summary.items() if key != "notes"),
        *(("note", n) for n in summary["notes"]),
    ]
    typer.echo(json.dumps(summary) if as_json else "\n".join(f"{key:14}{value}" for key, value in rows))


@app.command()
@with_source_options
def convert(source: Source, out: NewFolder) -> None:
    """Write a recording as a folder of JPEG colour and registered depth in millimetres."""
    from .recordings import open_recording, writer
    from .recordings.summary import summarize

    recording = open_recording(source)
    with shown_progress() as progress:
        writer.convert(recording, out, progress)
    for note in summarize(recording)["notes"]:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"Wrote {len(recording)} frames to {out}")


app.command()(render)


@app.command()
@with_source_options
def coverage(
    bank: Source,
    out: Annotated[Path, Option("--out", "-o", help="The PNG file to write.")],
    cache: Cache = None,
) -> None:
    """Picture what a bank shows of the performer, and say what it lacks."""
    from .recordings import open_recording
    from .shots import check_destination, write_png

    if out.suffix.lower() != ".png":
        raise VCapError(f"The picture is a PNG file. Give -o a name that ends in .png, not {out.name}.")
    check_destination(out.parent, [open_recording(bank)])

    from .capture import fit_performer
    from .coverage import coverage_notes, coverage_picture

    with shown_progress() as progress:
        performer = fit_performer(bank, cache, progress)
    write_png(out, coverage_picture(performer))
    typer.echo("\n".join([*(coverage_notes(performer, True) or ["The bank shows every side."]), f"Wrote {out}"]))


app.command()(evaluate)


@app.command()
def synth(
    human: Annotated[Path, Argument(help="A rigged, textured person, as GLB.")],
    motion: Annotated[Path, Argument(help="The performance, as BVH.")],
    out: NewFolder,
    seed: Seed = 0,
    start: Annotated[float | None, Option(help="Seconds into the motion.", show_default="a lively part")] = None,
    frames: Annotated[int, Option(help="The take's length.")] = 45,
    fps: Annotated[float, Option(help="Frames per second.")] = 30.0,
    bank_frames: Annotated[int, Option(help="Up to 8 makes scattered views; more makes a turn.")] = 36,
    views: Annotated[int, Option(help="True views to score renders against.")] = 16,
    sensor: Annotated[Sensor, Option(help="The kind of depth sensor.")] = Sensor.tof,
    size: Annotated[str, Option(metavar="WxH", help="The images' size.")] = "1280x960",
    field_of_view: Annotated[float, Option(help="Degrees, from top to bottom.")] = 55.0,
    fill: Annotated[float, Option(help="The share of the image's height that the performer spans.")] = 0.75,
    upper_body: Annotated[bool, Option("--upper-body", help="Frame from the thighs up.")] = False,
    sensor_height: Annotated[float, Option(help="Metres above the floor.")] = 1.2,
    heading: Annotated[float, Option(help="Degrees that the performance is turned from the sensor.")] = 0.0,
    restyle: Annotated[bool, Option("--restyle", help="Vary the clothes and the proportions.")] = False,
    quality: Annotated[int, Option(help="JPEG quality.")] = 92,
    compact: Annotated[bool, Option("--compact", help="Small files: a soft, noiseless room.")] = False,
) -> None:
    """Film a rigged person with a simulated sensor: a take, a bank and true views."""
    from .synth import Settings, synthesize

    settings = Settings(
        seed=seed,
        start=start,
        frames=frames,
        fps=fps,
        bank_frames=bank_frames,
        views=views,
        sensor=sensor.value,
        size=parse_size(size),
        field_of_view=field_of_view,
        fill=fill,
        upper_body=upper_body,
        sensor_height=sensor_height,
        heading=heading,
        restyle=restyle,
        quality=quality,
        compact=compact,
    )
    with shown_progress() as progress:
        synthesize(human, motion, out, settings, progress)
    typer.echo(f"Wrote a take, a bank and {views} true views to {out}")


app.command()(train)
app.command()(shape.export)
app.add_typer(shape.app, name="shape")
app.command()(bench)


for command in (upkeep.cache, upkeep.doctor, upkeep.setup):
    app.command()(command)
