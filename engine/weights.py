"""Files of trained weights, for either method."""

import hashlib
import json
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from ..models import blender, paper
from .errors import VCapError
from .files import atomic

MODELS = Path(__file__).parents[1] / "models"
SHIPPED = {"surface": MODELS / "blender.safetensors", "paper": MODELS / "paper.safetensors"}
VERSIONS = {"surface": ("1", blender.WEIGHTS_VERSION), "paper": ("1",)}  # that can be read; the last is written
REMEDY = "Choose a .safetensors file that `vcap train` wrote, or none for the weights that VCap comes with."


def write_weights(path: Path, network: torch.nn.Module) -> None:
    """In float16."""
    about = {"method": "surface"}
    if isinstance(network, paper.Generator):
        about = {"method": "paper", "design": json.dumps(asdict(network.design))}
    tensors = {name: tensor.half().contiguous().cpu() for name, tensor in network.state_dict().items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, about | {"version": VERSIONS[about["method"]][-1]}))


def weights_digest(method: str, path: Path | None) -> str:
    """Names the method and the weights' contents, wherever the file lies. None stands for the shipped weights."""
    return _loaded(method, path)[1]


def load_network(method: str, path: Path | None = None) -> torch.nn.Module:
    """It is shared with other callers, so it must not be changed."""
    return _loaded(method, path)[0]


def load_blender(path: Path | None = None) -> blender.Blender:
    network = load_network("surface", path)
    assert isinstance(network, blender.Blender)
    return network


def load_generator(path: Path | None = None) -> paper.Generator:
    network = load_network("paper", path)
    assert isinstance(network, paper.Generator)
    return network


def _loaded(method: str, path: Path | None) -> tuple[torch.nn.Module, str]:
    path = path or SHIPPED[method]
    try:
        status = path.stat()
        return _load(method, path, status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise VCapError(f"Cannot read the weights {path}: {error.strerror or 'not a file'}. {REMEDY}") from error
    except (SafetensorError, KeyError, IndexError, ValueError, RuntimeError) as error:
        raise VCapError(f"{path} does not hold weights for VCap, or is damaged. {REMEDY}") from error


@lru_cache(8)
def _load(method: str, path: Path, *stamp: int) -> tuple[torch.nn.Module, str]:
    with safe_open(path, "pt") as file:
        about = file.metadata() or {}
    version, theirs = about["version"], about.get("method", "surface")
    if theirs != method:
        raise VCapError(f"{path} holds weights for the {theirs} method, not the {method} one. Change one or the other.")
    if version not in VERSIONS[method]:
        raise VCapError(f"{path} holds weights of version {version}, which this VCap cannot read. Update VCap.")
    with torch.device("meta"):  # so that a false design asks for no memory
        network = blender.Blender() if method == "surface" else paper.Generator(_design(about["design"]))
    tensors = blender.read_weights(path) if method == "surface" else load_file(path)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("not finite")
    network.load_state_dict(
        {name: tensor.to(torch.float32, copy=True) for name, tensor in tensors.items()}, assign=True
    )
    network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    contents = b"".join(tensor.contiguous().numpy().tobytes() for tensor in network.state_dict().values())
    return network, f"{method}-{hashlib.sha256(about.get('design', '').encode() + contents).hexdigest()[:16]}"


def _design(text: str) -> paper.Design:
    return TypeAdapter(paper.Design).validate_json(text)
