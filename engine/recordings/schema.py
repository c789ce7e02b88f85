"""JSON files, checked against pydantic models, with errors that name the file and the field."""

import json
from typing import Annotated, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ..errors import VCapError
from .limits import MAX_SIDE

RIGID_TOLERANCE = 1e-2  # of R^T R from identity; rotations typed with three decimals pass


class Schema(BaseModel):
    """Numbers are finite. Unknown keys are ignored, since other programs add their own."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


S = TypeVar("S", bound=Schema)


def parse(schema: type[S], data: bytes, name: object, remedy: str) -> S:
    """`data` as a `schema`; `name` says which file it is, and `remedy` what to do if it is wrong."""
    try:
        return schema.model_validate(json.loads(data))
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        problem = "expected a JSON object" if first["type"] == "model_type" else first["msg"]
        raise VCapError(f"{name}: {field or 'top level'}: {problem.removeprefix('Value error, ')}. {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise VCapError(f"{name} is not valid JSON ({error}). {remedy}") from error


def check_pinhole(K: np.ndarray, order: str) -> None:
    """Raise ValueError unless K [3, 3] is a pinhole matrix; `order` shows how the file should spell one."""
    if K[0, 0] <= 0 or K[1, 1] <= 0 or K[1, 0] != 0 or K[2].tolist() != [0, 0, 1]:
        raise ValueError(f"expected {order} with positive focal lengths")


def _column_major_pinhole(values: list[float]) -> list[float]:
    check_pinhole(np.reshape(values, (3, 3)).T, "[fx, 0, 0, 0, fy, 0, cx, cy, 1] (column by column)")
    return values


def _rigid(rows: list[list[float]]) -> list[list[float]]:
    """In plain Python, which checks a long trajectory ten times faster than NumPy does."""
    (a, b, c, _), (d, e, f, _), (g, h, i, _), last = rows
    if max(abs(last[0]), abs(last[1]), abs(last[2]), abs(last[3] - 1)) > 1e-5:
        raise ValueError("expected four rows, the last being [0, 0, 0, 1]")
    lengths = a * a + d * d + g * g - 1, b * b + e * e + h * h - 1, c * c + f * f + i * i - 1
    angles = a * b + d * e + g * h, a * c + d * f + g * i, b * c + e * f + h * i
    mirrored = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) < 0
    if mirrored or not all(abs(error) <= RIGID_TOLERANCE for error in (*lengths, *angles)):
        raise ValueError("expected a rotation and a translation, with no scale or mirror")
    return rows


def _increasing(times: list[float]) -> list[float]:
    stalls = np.flatnonzero(np.diff(times) <= 0)
    if len(stalls):
        raise ValueError(f"the time of frame {stalls[0] + 1} is not after that of frame {stalls[0]}")
    return times


Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Positive = Annotated[float, Field(ge=1e-6, le=1e9)]
Rate = Annotated[float, Field(ge=0.01, le=1000)]  # frames a second
Three = Annotated[list[float], Field(min_length=3, max_length=3)]
Four = Annotated[list[float], Field(min_length=4, max_length=4)]
ColumnMajorK = Annotated[list[float], Field(min_length=9, max_length=9), AfterValidator(_column_major_pinhole)]
Rigid = Annotated[list[Four], Field(min_length=4, max_length=4), AfterValidator(_rigid)]
Times = Annotated[list[float], AfterValidator(_increasing)]
