"""A training run's settings: the method's recipe, then the user's file, then the command line."""

import hashlib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...models.paper import MULTIPLE, Design
from ..errors import VCapError
from ..recordings.sources import read_file
from ..weights import MODELS

RECIPES = MODELS / "recipes"
REMEDY = "The settings are listed in docs/training.md."

Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    method: Literal["surface", "paper"]
    seed: Annotated[int, Field(ge=0)] = 0
    cases: Count = 40  # to simulate
    held_out: Annotated[float, Field(ge=0, lt=1)] | list[str] = 0.1  # a share of the people, or their names
    steps: Count
    batch: Count  # in each process
    crop: Annotated[int, Field(ge=MULTIPLE, le=2048, multiple_of=MULTIPLE)]
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    optimizer: Literal["adam", "muon"]
    learning_rate: Amount
    warm_up: Annotated[int, Field(ge=0)]
    decay: bool = True  # of the rate, in a straight line to zero
    l2: Amount = 0.0  # times half the squared weights, added to the loss
    weight_decay: Amount = 0.0  # apart from the loss, as in AdamW
    clip: Amount = 0.0  # the gradient's greatest norm; 0 for no limit
    perceptual_crops: Count = 2  # of each batch: VGG costs more than the networks do
    losses: dict[str, Amount]
    checkpoint_every: Count = 500
    validate_every: Count = 500
    # For the paper's method only.
    design: Design = Design()
    discriminator_rate: Amount = 1e-6
    calibration_frames: Count = 10  # drawn at random for the selector to choose from
    perceptual_every: Count = 1  # steps between those that have the VGG and GAN losses
    large_crops: bool = False  # every other step takes a quarter as many, twice as wide, unless it has the GAN loss
    shuffle_colors: bool = False

    def digest(self) -> str:
        """Of whatever decides the weights."""
        deciding = self.model_dump_json(exclude={"checkpoint_every", "validate_every"})
        return hashlib.sha256(deciding.encode()).hexdigest()


def read_config(path: Path | None = None, tuning: bool = False, **changes: Any) -> Config:
    """`changes` that are None are ignored."""
    user = _merged(_read(path) if path else {}, {key: value for key, value in changes.items() if value is not None})
    method = user.get("method", "surface")
    if method not in ("surface", "paper"):
        raise VCapError(f"There is no method called {method}. Choose surface or paper.")
    if tuning and method != "surface":
        raise VCapError("Only the surface method's blender can be fine-tuned on a bank. Leave the method out.")
    recipe = _merged(_read(RECIPES / f"{method}.toml"), _read(RECIPES / "tune.toml") if tuning else {})
    settings = _merged(recipe, user)
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise VCapError(f"{path or 'Training'}: {'.'.join(map(str, first['loc']))}: {problem}. {REMEDY}") from error
    for table, known in ("losses", recipe["losses"]), ("design", [each.name for each in fields(Design)]):
        if unknown := sorted(set(settings.get(table, ())) - set(known)):
            raise VCapError(f"{path}: [{table}] has no {unknown[0]}. Choose from {', '.join(known)}.")
    return config


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_file(path).decode("utf-8-sig"))
    except ValueError as error:
        raise VCapError(f"{path} is not valid TOML ({error}). {REMEDY}") from error


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)]
    return base | changes | {key: base[key] | changes[key] for key in tables}
