"""What the engine runs on, and what is wrong with it. It must run where the dependencies are broken."""

import importlib
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from .errors import VCapError
from .files import FULL
from .launch import requirements
from .messages import Finding

OLDEST_PYTHON = 3, 11
LEAST_FREE = 2e9  # bytes for the cache: a minute's take and its bank need about a quarter of this
MODULES = "torch", "numba", "cv2", "scipy", "av", "ai_edge_litert.interpreter"  # whose native code may fail to load


def diagnose(fetch: bool = False, install: Path | None = None, save: Path | None = None) -> list[Finding]:
    """With `fetch`, the pose models are downloaded if missing. They may be installed from a folder, or saved."""
    supported = sys.version_info >= OLDEST_PYTHON
    python = f"{platform.python_version()} at {sys.executable}" + ". VCap needs 3.11 or later." * (not supported)
    checks: dict[str, Callable[[], str]] = {
        "Packages": _packages,
        "Device": _device,
        "Pose models": lambda: _pose_models(fetch, install, save),
        "Cache": _cache,
    }
    findings = [Finding("System", platform.platform(terse=True)), Finding("Python", python, not supported)]
    for name, check in checks.items():
        try:
            findings.append(Finding(name, check()))
        except (VCapError, ImportError, OSError) as error:
            findings.append(Finding(name, str(error), True))
    return findings


def _packages() -> str:
    missing = [name for name in requirements() if not list(metadata.distributions(name=name))]
    if missing:
        raise VCapError(f"Missing: {', '.join(missing)}. Set the engine up again, or install VCap with pip.")
    for module in MODULES:
        importlib.import_module(module)
    return ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "numpy", "numba", "ai-edge-litert"))


def _device() -> str:
    import torch

    from .parallel import CORES
    from .rendering.device import can_draw, gpu

    work = "views are drawn" if can_draw() else "for want of numba-cuda, only the networks run"
    return f"CPU, {CORES} cores" + (f"; {work} on {torch.cuda.get_device_name()}" if gpu() else "")


def _pose_models(fetch: bool, install: Path | None, save: Path | None) -> str:
    from .detection.pose_models import pose_model_folder
    from .offline import install_models, save_models

    if install:
        install_models(install)
    if save:
        save_models(save)
    return str(pose_model_folder(download=fetch and not install))


def _cache() -> str:
    from .cache import default_cache, describe

    folder: Path = default_cache()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if folder.is_dir() and error.errno not in FULL:
            return f"{describe(folder)}, which is read-only"
        raise VCapError(f"Cannot write in {folder}: {error.strerror}. Set VCAP_CACHE to another folder.") from error
    free = shutil.disk_usage(folder).free
    if free < LEAST_FREE:
        raise VCapError(f"{describe(folder)}, with only {free / 1e9:.1f} GB free. Clear it, or set VCAP_CACHE.")
    return f"{describe(folder)}, with {free / 1e9:.0f} GB free"
