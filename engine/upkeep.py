"""The commands that look after an installation: `cache`, `doctor` and `setup`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from .options import Cache


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete what no running job is using, and nothing else.")] = False,
    cache: Cache = None,
) -> None:
    """Show the size of the prepared results, or clear them."""
    from . import cache as store

    typer.echo((store.clear if clear else store.describe)(cache or store.default_cache()))


def doctor() -> None:
    """Show the device and the versions, and what is wrong."""
    _report(False, None, None)


def setup(
    save: Annotated[Path | None, Option(metavar="DIR", help="Also copy them here, for offline machines.")] = None,
    install: Annotated[Path | None, Option("--from", metavar="DIR", help="Take them from such a folder.")] = None,
) -> None:
    """Download the pose models now rather than on first use, and check the installation."""
    _report(True, install, save)


def _report(fetch: bool, install: Path | None, save: Path | None) -> None:
    from .doctor import diagnose

    findings = diagnose(fetch, install, save)
    typer.echo("\n".join(map(str, findings)))
    raise typer.Exit(any(finding.is_problem for finding in findings))
