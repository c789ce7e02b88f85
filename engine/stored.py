"""Frozen dataclasses of arrays and numbers, to and from .npz files, with no pickling."""

import zipfile
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

T = TypeVar("T")

MEMBER = "record.npy"  # one record holds everything, since each member of an archive costs more than a matte's pixels


def save(path: Path, value: Any, compressed: bool = False) -> None:
    arrays = {name: np.asarray(each) for name, each in _flatten(value, "").items()}
    record = np.zeros((), np.dtype([(name, each.dtype, each.shape) for name, each in arrays.items()], align=True))
    for name, each in arrays.items():
        record[name] = each
    with (
        zipfile.ZipFile(
            path, "w", zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED, compresslevel=1
        ) as archive,
        archive.open(MEMBER, "w", force_zip64=True) as member,
    ):
        np.save(member, record)


def load(path: Path, kind: type[T]) -> T:
    with np.load(path) as archive:
        return _rebuild(archive[MEMBER], kind, "")


def _flatten(value: Any, name: str) -> dict[str, Any]:
    if not is_dataclass(value):
        return {name: value}
    parts = (_flatten(getattr(value, field.name), f"{name}.{field.name}") for field in fields(value))
    return {key: array for part in parts for key, array in part.items()}


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def _rebuild(record: np.ndarray, kind: Any, name: str) -> Any:
    if not is_dataclass(kind):
        return record[name] if kind is np.ndarray else record[name].item()
    return kind(**{key: _rebuild(record, hint, f"{name}.{key}") for key, hint in _hints(kind).items()})  # type: ignore[operator]
