"""`vcap render`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from . import chunks
from .choices import AUTOMATIC, Choices
from .errors import VCapError
from .options import Cache, Method, Weights, parse_frames, parse_size
from .source import Source
from .source_options import BANK_PANEL as BANK
from .source_options import TAKE_PANEL as TAKE
from .source_options import with_source_options
from .terminal import shown_progress

ORBIT_SIZE = "1280x720"
PERSON = "Whom to follow, counted from the picture's left from 1. 0 follows the clearest."
NEAR = "Metres from the sensor: whatever is nearer is not the performer."
FAR = "Metres from the sensor: whatever is farther is not the performer."
MATTES = "An image for each frame, white or opaque on the performer, to replace VCap's own mattes."


def _as(name: str) -> str:
    return f"As --{name}, for the bank."


@with_source_options
def render(
    source: Source,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the PNG files: sRGB, with straight alpha.")],
    bank: Source | None = None,
    cameras: Annotated[Path | None, Option(help="A cameras.json of the views to render.")] = None,
    orbit: Annotated[bool, Option("--orbit", help="Circle the performer once during the take.")] = False,
    frames: Annotated[str, Option(metavar="A:B", help="Only these frames, from 0, with B excluded.")] = ":",
    size: Annotated[str | None, Option(metavar="WxH", help="The orbit's size.", show_default=ORBIT_SIZE)] = None,
    chunk: Annotated[str, Option(metavar="I/N", help=chunks.HELP)] = chunks.WHOLE,
    method: Annotated[Method, Option(help="Through a fitted surface, or as the paper does.")] = Method.surface,
    weights: Weights = None,
    person: Annotated[int, Option(min=0, max=6, help=PERSON, rich_help_panel=TAKE)] = AUTOMATIC.person,
    near: Annotated[float, Option(min=0, help=NEAR, rich_help_panel=TAKE)] = AUTOMATIC.near,
    far: Annotated[float, Option(min=0, help=FAR, rich_help_panel=TAKE)] = AUTOMATIC.far,
    mattes: Annotated[Path | None, Option(metavar="DIR", help=MATTES, rich_help_panel=TAKE)] = None,
    bank_person: Annotated[int, Option(min=0, max=6, help=_as("person"), rich_help_panel=BANK)] = AUTOMATIC.person,
    bank_near: Annotated[float, Option(min=0, help=_as("near"), rich_help_panel=BANK)] = AUTOMATIC.near,
    bank_far: Annotated[float, Option(min=0, help=_as("far"), rich_help_panel=BANK)] = AUTOMATIC.far,
    bank_mattes: Annotated[Path | None, Option(metavar="DIR", help=_as("mattes"), rich_help_panel=BANK)] = None,
    cache: Cache = None,
) -> None:
    """Render the performer from new viewpoints."""
    if orbit == (cameras is not None):
        raise VCapError("Choose the views with either --cameras cameras.json or --orbit.")
    if size is not None and not orbit:
        raise VCapError("--size is for --orbit. Leave it out: each camera in cameras.json states its own size.")
    choices, bank_choices = Choices(person, near, far, mattes), Choices(bank_person, bank_near, bank_far, bank_mattes)
    if not (near < far and bank_near < bank_far):
        raise VCapError("The depth range is empty. Give a --near that is less than its --far, in metres.")
    if bank is None and bank_choices != AUTOMATIC:
        raise VCapError("--bank-person, --bank-near, --bank-far and --bank-mattes need a bank. Give --bank.")
    from .camera_file import read_cameras
    from .contents import unchanged
    from .recordings import open_recording
    from .shots import Shot, check_destination, write_shots

    orbit_size, take = parse_size(size or ORBIT_SIZE), open_recording(source)
    chosen = parse_frames(frames, len(take))
    views = read_cameras(cameras) if cameras else []
    shots = [Shot(out / f"{view.name}.png", view.frame, view.in_world(take)) for view in views]
    shots = [shot for shot in shots if shot.frame in chosen]
    if cameras and not shots:
        raise VCapError(f"No camera in {cameras} is at the frames {frames}. Widen --frames, or leave it out.")
    chunks.chunk_of([], chunk)  # a mistake is refused before the slow work
    if out.resolve() in [folder.resolve() for folder in (mattes, bank_mattes) if folder]:
        raise VCapError(f"{out} holds the mattes, which pictures would join. Choose another folder.")
    check_destination(out, recordings := [take, open_recording(bank)] if bank else [take])

    from .methods import PREPARE
    from .orbit import orbit_cameras

    with shown_progress() as progress, unchanged(recordings):
        capture = PREPARE[method](source, bank, cache, progress, choices, bank_choices, weights)
        if orbit:
            turn = enumerate(orbit_cameras(capture, orbit_size, chosen))
            shots = [Shot(out / f"orbit_{index:06}.png", frame, camera) for index, (frame, camera) in turn]
        ours = set(chunks.chunk_of(sorted({shot.frame for shot in shots}), chunk))
        kept = write_shots(capture, shots := [shot for shot in shots if shot.frame in ours], progress)
    for note in capture.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(chunks.tally(len(shots), kept, "picture", out))
