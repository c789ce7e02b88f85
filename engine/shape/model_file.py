"""Shape models on disk: an .npz of plain arrays, under any file name."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..files import atomic, unreadable
from ..geometry.skinning import Binding
from ..motion.motion import Motion
from .corrections import Corrections
from .meshes import Look
from .model import ShapeModel
from .network import LATENT, Block, Network
from .rigging import Skin

VERSION = 1
BUILT_IN = Path(__file__).parents[2] / "models/mannequin.npz"
MOST_BYTES = 8 * 2**30  # of arrays in one .npz, unpacked
# Each array's type and axes. A letter stands for one length throughout.
_ALWAYS = {
    "rest": "f4 V 3", "bones": "i4 V W", "weights": "f4 V W", "bind": "f8 J 4 4", "faces": "i4 F 3",
    "uvs": "f4 U 2", "uv_faces": "i4 G 3", "image": "u1 B", "up": "f8 3",
    "names": "U J", "parents": "i8 J", "offsets": "f8 J 3", "tip_joints": "i8 E", "tips": "f8 E 3",
    "rotations": "f8 T J 4", "translations": "f8 T J 3", "frame_time": "f8",
    "stance_rotations": "f8 S J 4", "stance_translations": "f8 S J 3",
}  # fmt: skip
_LEARNT = {
    "direct": "?", "centre": "f8 I", "attention": "f8 P I", "liveliness": f"f8 {LATENT}",
    "starts": "i8 Q", "members": "i4 M", "shapes": "i1 K M 3", "steps": "f4 P K",
    "encoder_inner": "f4 P X H", "encoder_outer": "f4 P Y D", "encoder_skip": "f4 P I D",
    "decoder_inner": "f4 P Z H", "decoder_outer": "f4 P Y K", "decoder_skip": "f4 P C K",
}  # fmt: skip
_LAYERS = "inner", "outer", "skip"
_PLAIN = "centre", "attention", "liveliness", "starts", "members", "shapes", "steps"


def model_path(name: Path) -> Path:
    """The word `body` stands for the built-in model, unless a file has that name."""
    return BUILT_IN if str(name).lower() == "body" and not name.is_file() else name


def save_model(path: Path, model: ShapeModel) -> None:
    skin, look, poses = model.skin, model.look, model.poses
    arrays: dict[str, object] = {
        "rest": skin.rest, "bones": skin.binding.indices, "weights": skin.binding.weights,
        "bind": skin.world_from_joints, "faces": model.faces, "up": model.up,
        "uvs": look.uvs, "uv_faces": look.uv_faces, "image": look.image,
        "names": poses.names, "parents": poses.parents, "offsets": poses.offsets,
        "tip_joints": list(poses.tips), "tips": np.reshape(list(poses.tips.values()), (-1, 3)),
        "rotations": poses.rotations, "translations": poses.translations, "frame_time": poses.frame_time,
        "stance_rotations": model.stance.rotations, "stance_translations": model.stance.translations,
    }  # fmt: skip
    if (learnt := model.corrections) is not None:
        arrays |= {name: getattr(learnt, name) for name in ("direct", *_PLAIN)}
        for half in "encoder", "decoder":
            arrays |= {f"{half}_{layer}": getattr(getattr(learnt.network, half), layer) for layer in _LAYERS}
    typed = {name: np.asarray(array, (_ALWAYS | _LEARNT)[name].split()[0]) for name, array in arrays.items()}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, vcap_shape=VERSION, **typed)  # type: ignore[arg-type]


def load_model(path: Path) -> ShapeModel:
    with open_arrays(path, "a shape model", "Train it again with `vcap shape train`.") as stored:
        if stored["vcap_shape"] != VERSION:
            raise VCapError(f"{path} is a shape model from a newer VCap. Update VCap, or train the model again.")
        lengths: dict[str, int] = {}
        kinds = _ALWAYS | (_LEARNT if "shapes" in stored else {})
        at = {name: _checked(stored[name], name, kind, lengths) for name, kind in kinds.items()}
        # The skinning kernels check no index themselves.
        for name, limit in ("bones", "J"), ("faces", "V"), ("uv_faces", "U"), ("tip_joints", "J"), ("members", "V"):
            if name in at and not ((at[name] >= 0) & (at[name] < lengths[limit])).all():
                raise ValueError(f"its {name} are out of range")
        if (at["parents"] >= np.arange(lengths["J"])).any() or lengths["G"] not in (0, lengths["F"]):
            raise ValueError("its skeleton or its texture coordinates are damaged")
        tips = dict(zip(at["tip_joints"].tolist(), at["tips"], strict=True))
        skeleton = tuple(at["names"].tolist()), at["parents"], at["offsets"], tips
        poses = Motion(*skeleton, at["rotations"], at["translations"], float(at["frame_time"]))
        corrections = None
        if "shapes" in at:
            network = Network(
                *(Block(*(at[f"{half}_{layer}"] for layer in _LAYERS)) for half in ("encoder", "decoder"))
            )
            corrections = Corrections(bool(at["direct"]), network=network, **{name: at[name] for name in _PLAIN})
        skin = Skin(at["rest"], Binding(at["bones"], at["weights"]), at["bind"])
        stance = Motion(*skeleton, at["stance_rotations"], at["stance_translations"], poses.frame_time)
        look = Look(at["uvs"], at["uv_faces"], at["image"])
        model = ShapeModel(skin, at["faces"], look, poses, stance, at["up"], corrections)
        model.offsets(model.clip(poses[:1]))  # layers that do not fit each other show here
        return model


@contextlib.contextmanager
def open_arrays(path: Path, what: str, remedy: str) -> Iterator[np.lib.npyio.NpzFile]:
    """An .npz, never unpickled. Whatever the block finds wrong with it becomes a message that it is not `what`."""
    try:
        with np.lib.npyio.NpzFile(path) as stored:  # type: ignore[arg-type]
            assert stored.zip
            if sum(entry.file_size for entry in stored.zip.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES >> 30} GB")
            yield stored
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, LookupError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise VCapError(
            f"{path} is not {what}: {error.args[0] if error.args else 'it is damaged'}. {remedy}"
        ) from error


def _checked(array: np.ndarray, name: str, kind: str, lengths: dict[str, int]) -> np.ndarray:
    dtype, *axes = kind.split()
    expected = [
        int(axis) if axis.isdigit() else lengths.setdefault(axis, size) for axis, size in zip(axes, array.shape)
    ]
    if array.ndim != len(axes) or list(array.shape) != expected or array.dtype.kind != np.dtype(dtype).kind:
        raise ValueError(f"its {name} have the wrong shape")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"its {name} are not finite")
    return array.astype(dtype, copy=False)
