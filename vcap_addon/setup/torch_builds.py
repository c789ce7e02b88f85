"""Which build of torch suits a machine. PyPI's has no CUDA on Windows, and on Linux brings 3 GB of it regardless."""

import subprocess
from contextlib import suppress

VERSION = "2.16.0"
TORCH = f"torch=={VERSION}"
INDEX = "https://download.pytorch.org/whl"
CUDA_BUILDS = {580: (VERSION, "cu132"), 528: ("2.14.1", "cu126")}  # the newest that each NVIDIA driver can run


def nvidia_driver() -> int:
    """Its major version, or 0 if there is none."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.check_output(
            query, text=True, timeout=5, creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
        )
        return int(answer.partition(".")[0])
    return 0


def _build(driver: int) -> tuple[str, str]:
    return next((each for least, each in CUDA_BUILDS.items() if driver >= least), (VERSION, "cpu"))


def drawing_extras(driver: int) -> list[list[str]]:
    """What lets the GPU draw views, and then nothing: the engine works without it."""
    build = _build(driver)[1]
    major, minor = build[2:4], build[4:]
    return [[]] if build == "cpu" else [[f"numba-cuda[cu{major}]>=0.30", f"cuda-toolkit=={major}.{minor}.*"], []]


def attempts(platform: str, driver: int) -> list[list[str]]:
    """pip's arguments, to try in order: the best build from the user's own sources, then from its makers, then any."""
    version, build = _build(driver)
    if platform == "darwin" or (platform, build) in (("win32", "cpu"), ("linux", "cu132")):
        return [[TORCH]]
    best = f"torch=={version}+{build}"
    return [[best], [best, "--index-url", f"{INDEX}/{build}"], [TORCH]]
