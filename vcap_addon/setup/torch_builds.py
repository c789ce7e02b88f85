"""Which build of torch suits a machine. PyPI's has no CUDA on Windows, and on Linux brings 3 GB of it regardless."""

import subprocess
from contextlib import suppress

TORCH = "torch==2.13.0"
INDEX = "https://download.pytorch.org/whl"
CUDA_BUILDS = {580: "cu130", 528: "cu126"}  # by the least version of NVIDIA's driver that runs them


def nvidia_driver() -> int:
    """Its major version, or 0 if there is none."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.check_output(
            query, text=True, timeout=5, creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
        )
        return int(answer.partition(".")[0])
    return 0


def attempts(platform: str, driver: int) -> list[list[str]]:
    """pip's arguments, to try in order: the best build from the user's own sources, then from its makers, then any."""
    build = next((name for least, name in CUDA_BUILDS.items() if driver >= least), "cpu")
    if platform == "darwin" or (platform, build) in (("win32", "cpu"), ("linux", "cu130")):
        return [[TORCH]]
    return [[f"{TORCH}+{build}"], [f"{TORCH}+{build}", "--index-url", f"{INDEX}/{build}"], [TORCH]]
