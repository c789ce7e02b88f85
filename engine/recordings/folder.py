"""Loose images, or a colour video with depth images. With intrinsic.json, that is Open3D's layout."""

import re
from pathlib import Path

import numpy as np

from ..errors import VCapError
from ..source import DEFAULT_FPS, Source
from . import open3d
from .listing import COLOR_FOLDERS, COLOR_SUFFIXES, DEPTH_FOLDERS, IMAGE_SUFFIXES, VIDEO_SUFFIXES, Listing, numbers
from .pairing import pair_by_time
from .sequence import Colors, ImageSequence
from .video import Video

Pairs = tuple[np.ndarray, np.ndarray]
USUAL_SUFFIXES = ".jpg", ".jpeg", ".png"
EPOCH_TIME = re.compile(r"1[0-9]{9}([0-9]{3}){0,3}")
RATES = 1.5, 300  # frames a second that a camera may have
OTHER_KINDS = ("conf", "mask", "matte", "normal", "infrared", "label")  # in the names of images that are neither
REMEDY = "Restore the missing images, or remove those that have no partner."


class FolderRecording(ImageSequence):
    """Frames are 1 / fps apart, unless their times are stored."""

    def __init__(self, source: Source, root: Listing, video: Path | None = None) -> None:
        colors, depths = _find_frames(root, source.depth, video)
        super().__init__(source, video or root.path)
        stated, described = open3d.find_intrinsics(root, source), open3d.find_trajectory(root)
        intrinsics = open3d.read_intrinsics(stated) if stated else None
        self.format = "Open3D folder" if intrinsics else "Loose images"
        fps = (intrinsics and intrinsics.fps) or (colors.fps if isinstance(colors, Video) else source.fps)
        pairs, places, times = _pair(root.path, colors, depths)
        slots = int(places[-1]) + 1 if len(places) else 0
        trajectory = open3d.read_trajectory(described, slots) if described else open3d.Trajectory(version=1)
        unit = (intrinsics and intrinsics.depth_unit) or source.depth_unit
        count = self._set_frames(colors, depths, pairs, unit, intrinsics.size if intrinsics else None)
        self._files += [path for path in (stated, described) if path]

        places = places[:count]
        if trajectory.times:
            self._set_times(np.array(trajectory.times)[places], fps or DEFAULT_FPS)
        elif times is not None and (isinstance(colors, Video) or not fps):
            self._set_times(times[:count], fps)
        else:
            self._set_times(places / (fps or DEFAULT_FPS), fps or DEFAULT_FPS)
        if intrinsics and self._size != intrinsics.size:
            raise VCapError(f"{stated} is not for the video's size, {self._size[0]}x{self._size[1]}. Correct it.")
        K = intrinsics.K if intrinsics else self._given_lens(self._size, open3d.no_intrinsics(root.path))
        if trajectory.intrinsic_matrices:
            K = np.reshape(trajectory.intrinsic_matrices, (-1, 3, 3)).transpose(0, 2, 1)[places]
        self._set_lens(self._size, K)
        if described:
            poses = np.array(trajectory.world_from_camera or np.tile(np.eye(4), (slots, 1, 1)))
            self._set_poses(poses[places], np.array(trajectory.up) if trajectory.up else None)


def _find_frames(root: Listing, depth_folder: Path | None, video: Path | None) -> tuple[Colors, list[Path]]:
    color_folder, depth_folder = root.folder(*COLOR_FOLDERS), depth_folder or root.folder(*DEPTH_FOLDERS)
    colors, depths = ([], []) if color_folder and depth_folder else _sorted_by_kind(root, video is not None)
    if depth_folder:
        depths = _images(depth_folder, IMAGE_SUFFIXES)
    if not depths and video:
        raise VCapError(
            f"{video} is not a recording by itself, since it has no depth. Put its depth images in a depth/ folder "
            "beside it, or name their folder with --depth. A Depthkit video needs its .txt beside it."
        )
    if depths and not (video or color_folder) and len(videos := root.files(*VIDEO_SUFFIXES)) == 1 and len(colors) < 2:
        video = videos[0]  # a single picture beside it is a poster
    if video:
        return Video(video), depths
    if color_folder and depths:
        colors = _images(color_folder, COLOR_SUFFIXES)
    if not colors or not depths:
        inner = f" Did you mean {take}?" if (take := root.folder("take")) else ""
        raise VCapError(
            f"{root.path} is not a recording: it has no {'depth' if colors or color_folder else 'color'}/ folder. "
            f"Choose a sensor's file, or a folder of colour and depth images.{inner}"
        )
    return colors, depths


def _images(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    images = _numbered(Listing(folder).files(*suffixes))
    usual = [path for path in images if path.name.lower().endswith(USUAL_SUFFIXES)]
    if not images:
        raise VCapError(f"{folder} holds no JPEG or PNG images. Export the recording's frames into it.")
    return usual if len(usual) >= len(images) / 3 else images  # frames may be saved twice, in two types


def _numbered(images: list[Path]) -> list[Path]:
    """Without strays such as folder.jpg, which sort first."""
    first = next((index for index, path in enumerate(images) if numbers(path.name)), 0)
    return images[first:] if first < len(images) - first else images


def _sorted_by_kind(root: Listing, only_depth: bool) -> tuple[list[Path], list[Path]]:
    """Colour and depth in one folder: told apart by the word depth in their names, or else by their types."""
    images = root.files(*IMAGE_SUFFIXES)
    plain = [path for path in images if not any(word in path.name.lower() for word in OTHER_KINDS)]
    images = _numbered(plain or images)
    depths = {path for path in images if "depth" in path.name.lower()}
    if not 0 < len(depths) < len(images):
        kinds = {path.suffix.lower() for path in images}
        color_kind = None if only_depth else next((suffix for suffix in COLOR_SUFFIXES if suffix in kinds), None)
        color_kinds = (".jpg", ".jpeg") if only_depth or color_kind == ".jpg" else (color_kind,)
        depths = depths or {path for path in images if path.suffix.lower() not in color_kinds}
    return [path for path in images if path not in depths], [path for path in images if path in depths]


def _pair(root: Path, colors: Colors, depths: list[Path]) -> tuple[Pairs, np.ndarray, np.ndarray | None]:
    """Also each pair's place among all frames, whole or not, and its time if the names or the video give one."""
    depth_keys = [numbers(path.name) for path in depths]
    if isinstance(colors, Video):
        places = _video_frames(root, colors, depth_keys)
        places = places[places < len(colors)]
        return (places, np.arange(len(places))), places, colors.times[places]
    color_keys = [numbers(path.name) for path in colors]
    color_at, depth_at = ({key: index for index, key in enumerate(keys)} for keys in (color_keys, depth_keys))
    distinct, in_order = (len(color_at), len(depth_at)) == (len(colors), len(depths)), np.arange(len(colors))
    if distinct and all(map(_is_time, (*color_keys, *depth_keys))):
        stamps, depth_stamps = (np.array([key[-1] for key in keys], float) for keys in (color_keys, depth_keys))
        if (np.diff(stamps) > 0).all() and (np.diff(depth_stamps) > 0).all():
            pairs = pair_by_time(stamps, depth_stamps)
            if len(pairs[0]) > len(colors) / 2 or len(colors) != len(depths):  # else they are on two clocks
                return pairs, np.arange(len(pairs[0])), _in_seconds(stamps[pairs[0]])
    shared = color_at.keys() & depth_at.keys()
    if len(colors) == len(depths) and (color_keys == depth_keys or not shared):
        return (in_order, in_order), in_order, None
    if not shared or not distinct:
        raise VCapError(
            f"{root} has {len(colors)} colour images but {len(depths)} depth images, and their names do not say "
            f"which belong together. Give the two images of each frame the same number. {REMEDY}"
        )
    every = sorted(color_at.keys() | depth_at.keys())
    if len(colors) == len(depths) and (every[0] not in shared or every[-1] not in shared):
        alone = next(key for key in every if key not in shared)  # is one kind counted from 1, or did it start late?
        example = colors[color_at[alone]] if alone in color_at else depths[depth_at[alone]]
        raise VCapError(
            f"The colour and depth images in {root} are numbered differently; {example.name} has no partner. {REMEDY}"
        )
    places = np.array([place for place, key in enumerate(every) if key in shared])
    color_index, depth_index = (np.array([at[every[place]] for place in places]) for at in (color_at, depth_at))
    return (color_index, depth_index), places, None


def _is_time(key: tuple[float, ...]) -> bool:
    """Whether a name ends with a decimal, or with a count of seconds to nanoseconds since 1970."""
    return bool(key) and (isinstance(key[-1], float) or bool(EPOCH_TIME.fullmatch(str(key[-1]))))


def _in_seconds(stamps: np.ndarray) -> np.ndarray | None:
    """From the one unit that gives a camera's frame rate; None if none does."""
    step = np.median(np.diff(stamps)) if len(stamps) > 1 else 0
    return next((stamps / unit for unit in (1, 1e3, 1e6, 1e9) if RATES[0] * step < unit < RATES[1] * step), None)


def _video_frames(root: Path, video: Video, keys: list[tuple[float, ...]]) -> np.ndarray:
    """The video's frame for each depth image. If there are not as many of those, their numbers must tell."""
    total = len(video) + video.lost
    if len(keys) == total:
        return np.arange(total)
    counts = [key[-1] if key and isinstance(key[-1], int) and key[-1] < 2**31 else -1 for key in keys]
    if counts[0] in (0, 1) and (np.diff(counts) > 0).all() and (counts[0] == 0 or counts[-1] >= total):
        return np.array(counts) - counts[0]
    raise VCapError(
        f"{video.path} has {total} frames, but there are {len(keys)} depth images for {root}, and their names do not "
        "say which frames they belong to. Number them by the video's frames, from 0."
    )
