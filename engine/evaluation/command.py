"""`vcap evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..errors import VCapError
from ..options import AsJson, Cache, Weights
from ..terminal import shown_progress


class Methods(StrEnum):
    surface = "surface"
    paper = "paper"
    both = "both"


def evaluate(
    cases: Annotated[
        list[Path], Argument(help="Folders with take, bank, cameras.json and truth, as `vcap synth` makes.")
    ],
    method: Annotated[
        Methods, Option(help="Whose stages to score. Both gives the paper's, with the default's output beside them.")
    ] = Methods.surface,
    weights: Weights = None,
    every: Annotated[int, Option(min=1, help="Score only one in this many views.")] = 1,
    sheet: Annotated[Path | None, Option(help="A contact sheet to write, as PNG: a row for each stage.")] = None,
    vgg: Annotated[bool, Option(help="Also measure VGG distance, which downloads VGG16 once.")] = True,
    as_json: AsJson = False,
    cache: Cache = None,
) -> None:
    """Score each stage of the renderer against the cases' true views."""
    if weights and method == Methods.both:
        raise VCapError("Weights belong to one method. Choose --method surface or --method paper.")
    from ..shots import write_png
    from ..training.vgg import vgg_weights
    from . import stages

    with shown_progress() as progress:
        result = stages.evaluate(cases, vgg_weights() if vgg else None, cache, progress, method.value, weights, every)
    if sheet:
        write_png(sheet, result.sheet)
    table = [f"{'':12}" + "".join(f"{key:>9}" for key in result.scores["output"])]
    table += [f"{name:12}" + "".join(f"{value:9.3f}" for value in row.values()) for name, row in result.scores.items()]
    typer.echo(json.dumps(result.scores) if as_json else "\n".join(table))
