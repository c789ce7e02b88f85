"""Getting VGG16's weights, for the perceptual loss and distance."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from ..errors import VCapError

REPOSITORY = "timm/vgg16.tv_in1k"


def vgg_weights() -> Path:
    """Downloaded on first use: 553 MB."""
    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise VCapError(f"Cannot get {REPOSITORY} from Hugging Face ({error}). Go online once.") from error
