"""How long work reports itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the stage's total."""


def silent(stage: str, done: int, total: int) -> None:
    """The progress of callers that show none."""


def steps(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    """Yield `items`, reporting each as a step of `stage`."""
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))
