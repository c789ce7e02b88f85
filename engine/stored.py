"""Frozen dataclasses of arrays and numbers, to and from .npz files, with no pickling."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

T = TypeVar("T")


def save(path: Path, value: Any, compressed: bool = False) -> None:
    (np.savez_compressed if compressed else np.savez)(path, **_flatten(value, ""))


def load(path: Path, kind: type[T]) -> T:
    with np.load(path) as arrays:
        return _rebuild(arrays, kind, "")


def _flatten(value: Any, name: str) -> dict[str, Any]:
    if not is_dataclass(value):
        return {name: value}
    parts = (_flatten(getattr(value, field.name), f"{name}.{field.name}") for field in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def _rebuild(arrays: Any, kind: Any, name: str) -> Any:
    if not is_dataclass(kind):
        return arrays[name] if kind is np.ndarray else arrays[name].item()
    return kind(**{key: _rebuild(arrays, hint, f"{name}.{key}") for key, hint in get_type_hints(kind).items()})  # type: ignore[operator]
