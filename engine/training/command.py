"""`vcap train`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..errors import VCapError
from ..options import Method
from ..progress import silent
from ..terminal import shown_progress

RECIPE = "the recipe's"


def train(
    data: Annotated[
        Path | None,
        Argument(help="A folder of multi-view captures, with a folder for each person; or of rigged people, as GLB."),
    ] = None,
    motions: Annotated[Path | None, Argument(help="For rigged people, a folder of BVH motions.")] = None,
    *,
    out: Annotated[Path, Option("--out", "-o", help="The weights to write, as .safetensors.")],
    work: Annotated[Path, Option(help="A folder for the training data, the checkpoints and TensorBoard's curves.")],
    bank: Annotated[Path | None, Option(help="In place of DATA: fine-tune the default blender on this bank.")] = None,
    method: Annotated[Method | None, Option(help="Whose networks to train.", show_default="surface")] = None,
    config: Annotated[Path | None, Option(help="A TOML file of changes to the method's recipe.")] = None,
    weights: Annotated[Path | None, Option(help="Weights to begin from.")] = None,
    cases: Annotated[int | None, Option(min=1, help="Cases to simulate.", show_default=RECIPE)] = None,
    steps: Annotated[int | None, Option(min=1, help="Training steps.", show_default=RECIPE)] = None,
    seed: Annotated[int | None, Option(min=0, help="Decides everything that is random.", show_default="0")] = None,
) -> None:
    """Train either method's networks, or fine-tune the default blender on one performer's bank."""
    if (data is None) == (bank is None):
        raise VCapError("Give either a folder of data to train on, or --bank to fine-tune on one performer.")
    if out.is_dir():
        raise VCapError(f"{out} is a folder. Give -o the name of a file, such as weights.safetensors.")
    if weights and out.resolve() == weights.resolve():
        raise VCapError(f"{out} holds the weights to begin from, which must not be lost. Give -o another name.")
    from ..shots import check_destination
    from .cases import captured_cases, simulated_cases
    from .cluster import Cluster
    from .config import read_config
    from .run import train_on_cases, tune_on_bank

    chosen = {"method": method and method.value, "cases": cases, "steps": steps, "seed": seed}
    settings, leads = read_config(config, bank is not None, **chosen), Cluster.from_environment().leads
    for folder in (out.parent, work):
        check_destination(folder, [])
    with shown_progress() if leads else nullcontext(silent) as progress:
        if data:
            found = simulated_cases(data, motions, settings, work) if motions else captured_cases(data, work)
            trained = train_on_cases(found, settings, out, work, progress, weights)
        elif bank:
            trained = tune_on_bank(bank, settings, out, work, progress, weights)
    if leads:
        scores = ", ".join(f"{name} {score:.2f} dB" for name, score in trained.scores.items())
        typer.echo(f"Validation: {scores}. {trained.note}\nCurves: {trained.folder}\nWrote {out}")
