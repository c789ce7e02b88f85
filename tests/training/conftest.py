import pytest
import torch
from safetensors.torch import save_file

from vcap.engine.training import paper_lesson, surface_lesson
from vcap.engine.training.losses import VGG_BLOCKS
from vcap.engine.training.vgg import REPOSITORY


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """A Hugging Face cache that holds a narrow, random network under VGG's names, so that nothing is downloaded."""
    hub = tmp_path_factory.mktemp("hub")
    model = hub / f"models--{REPOSITORY.replace('/', '--')}"
    for folder in ("refs", f"snapshots/{'0' * 40}"):
        (model / folder).mkdir(parents=True)
    (model / "refs/main").write_text("0" * 40)
    torch.manual_seed(0)
    layers = [layer for block in VGG_BLOCKS for layer in block]
    tensors = {f"features.{layer}.weight": 0.2 * torch.randn(4, 4 if layer else 3, 3, 3) for layer in layers}
    tensors |= {name.replace("weight", "bias"): torch.zeros(4) for name in tensors}
    save_file(tensors, model / f"snapshots/{'0' * 40}/model.safetensors")
    return hub


@pytest.fixture(autouse=True)
def vgg(hub, monkeypatch):
    path = next(hub.rglob("model.safetensors"))
    monkeypatch.setattr("vcap.engine.training.run.vgg_weights", lambda: path)
    monkeypatch.setattr(paper_lesson, "EXAMINED", 4)
    monkeypatch.setattr(surface_lesson, "EXAMINED", 12)
    return path
