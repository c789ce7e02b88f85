"""The options of every command that reads a recording."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .errors import VCapError
from .options import RANGE
from .source import UNITS, Source

# name: (type, what stands for its value, help)
OPTIONS: dict[str, tuple[type, str, str]] = {
    "range": (str, "A:B", "Use only these frames of the recording, from 0, with B excluded."),
    "lens": (str, "FX,FY,CX,CY", "For loose images: the colour camera, in pixels. One number is a centred lens."),
    "fov": (float, "DEGREES", "For loose images: the field of view from left to right, in place of --lens."),
    "depth_unit": (str, "UNIT", "For loose images: mm, cm, m, or the metres in one stored unit."),
    "fps": (float, "RATE", "For loose images: frames per second, if not 30."),
    "depth": (Path, "DIR", "For loose images: the depth images, when the recording's path holds only the colour."),
}
TAKE_PANEL, BANK_PANEL = "The recording", "The bank"  # headings in the help
RECORDING = "A sensor's file, a recording's folder, or any file in that folder."
BANK = "A recording of the same performer from all sides."


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command's `Source` an argument and options, and its `Source | None`, the bank, options of its own."""
    parameters = list(inspect.signature(command).parameters.values())
    first = next(each.name for each in parameters if each.annotation is Source)
    second = next((each.name for each in parameters if each.annotation == Source | None), None)
    paths = {first: Annotated[Path, Argument(help=RECORDING)], second: Annotated[Path | None, Option(help=BANK)]}
    parameters = [each.replace(annotation=paths.get(each.name, each.annotation)) for each in parameters]
    for prefix in ["", "bank_"] if second else [""]:
        for name, (kind, metavar, text) in OPTIONS.items():
            text = f"As --{name.replace('_', '-')}, for the bank." if prefix else text
            option = Option(metavar=metavar, help=text, rich_help_panel=BANK_PANEL if prefix else TAKE_PANEL)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(prefix + name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )

    @functools.wraps(command)
    def run(**values: Any) -> None:
        take = values[first] = _described(Source(values[first]), {name: values.pop(name) for name in OPTIONS})
        if second:
            given = {name: values.pop(f"bank_{name}") for name in OPTIONS}
            if values[second]:  # most likely from the same sensor
                values[second] = _described(replace(take, path=values[second], start=0, stop=None, depth=None), given)
            elif given["range"]:
                values[second] = _described(take, given)
            elif unused := [name for name, value in given.items() if value is not None]:
                raise VCapError(f"--bank-{unused[0].replace('_', '-')} needs a bank. Give --bank or --bank-range.")
        command(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _described(source: Source, given: dict[str, Any]) -> Source:
    changes = {name: given[name] for name in ("fps", "depth") if given[name] is not None}
    if given["range"] is not None:
        if not (match := RANGE.fullmatch(given["range"])):
            raise VCapError(
                f"A range cannot be {given['range']}. Give it as A:B, such as 0:240; either end may be left out."
            )
        changes |= {"start": int(match[1] or 0), "stop": int(match[2]) if match[2] else None}
    if given["lens"] is not None and given["fov"] is not None:
        raise VCapError("Give the lens either in pixels or as a field of view, not as both.")
    if given["lens"] is not None:
        changes |= _lens(given["lens"])
    if given["fov"] is not None:
        changes |= {"focal": None, "centre": None, "field_of_view": given["fov"]}
    if (unit := given["depth_unit"]) is not None:
        try:
            changes["depth_unit"] = UNITS.get(unit.strip().lower()) or float(unit)
        except ValueError as error:
            raise VCapError(f"A depth unit cannot be {unit}. Give mm, cm, m, or metres, such as 0.00025.") from error
    return replace(source, **changes)


def _lens(text: str) -> dict[str, Any]:
    try:
        match [float(part) for part in text.replace(",", " ").split()]:
            case [focal]:
                return {"focal": (focal, focal), "centre": None}
            case [fx, fy, cx, cy]:
                return {"focal": (fx, fy), "centre": (cx, cy)}
    except ValueError:
        pass
    raise VCapError(f"A lens cannot be {text}. Give fx,fy,cx,cy in pixels, such as 525,525,319.5,239.5, or just fx.")
