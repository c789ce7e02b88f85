"""`vcap bench`."""

import json
import os
import platform
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..errors import VCapError
from ..options import AsJson


class Section(StrEnum):
    reference = "reference"
    prepare = "prepare"
    view = "view"
    start = "start"
    commands = "commands"
    shape = "shape"
    operators = "operators"
    background = "background"
    long = "long"


def bench(
    sections: Annotated[list[Section] | None, Argument(help="What to time.", show_default="all but long")] = None,
    take: Annotated[Path | None, Option(help="A recording of your own, as the large input.")] = None,
    bank: Annotated[Path | None, Option(help="Its bank.")] = None,
    small: Annotated[bool, Option("--small", help="Leave out the large input, and use the sample for all.")] = False,
    blender: Annotated[Path | None, Option(help="The Blender program.", show_default="bpy, or the PATH's")] = None,
    repeats: Annotated[int, Option(min=1, help="Runs behind each median. Slow steps run once.")] = 3,
    work: Annotated[Path | None, Option(help="Keeps the inputs and their cache for the next run.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time each feature, and measure its peak memory."""
    from importlib import metadata

    from ..launch import blender_command
    from .report import HEADING, line
    from .run import Bench, workplace
    from .sections import NEED_BLENDER, SECTIONS

    if (bank and not take) or (take and small):
        raise VCapError("--bank needs --take, and --small takes neither. Give one input, or none.")
    program = blender_command(blender)
    if blender and not program:
        raise VCapError(f"{blender} is not a program. Give --blender the path of Blender's executable.")
    chosen = [each for each in Section if (each in sections if sections else each != Section.long)]
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    machine = f"{platform.platform(terse=True)}, {os.cpu_count()} cores{load}, torch {metadata.version('torch')}"
    typer.echo(f"{machine}\n{HEADING}", err=as_json)
    with workplace(work) as folders:
        run = Bench(*folders, take, bank, small, program, repeats)
        for section in chosen:
            if section in NEED_BLENDER and not program:
                typer.echo(f"{section}: skipped, since there is no Blender. Name one with --blender.", err=as_json)
                continue
            typer.echo(section, err=as_json)
            for row in SECTIONS[section](run):
                run.rows.append(row)
                typer.echo(line(row), err=as_json)
    if as_json:
        typer.echo(json.dumps({"machine": machine, "rows": list(map(asdict, run.rows))}))
