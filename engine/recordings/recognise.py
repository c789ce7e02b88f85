"""Which recording a path belongs to, and its format. A reader is imported only when it is needed."""

from pathlib import Path

from ..errors import VCapError
from ..source import Source
from . import depthkit
from .listing import COLOR_FOLDERS, DEPTH_FOLDERS, FRAME_FOLDERS, IMAGE_SUFFIXES, VIDEO_SUFFIXES, Listing
from .recording import Recording
from .sources import mentions, read_part

BAG, DATABASE, ZIP, MATROSKA = b"#ROSBAG V2.0\n", b"SQLite format 3\0", b"PK\3\4", b"\x1a\x45\xdf\xa3"  # first bytes
SENSOR_SUFFIXES = (".bag", ".db3", ".r3d", ".mkv")
TEXTS_TRIED = 200  # in search of Depthkit's metadata; a folder with more has one for each frame


def recognise(source: Source) -> Recording:
    path = source.path
    for given in path, source.depth:
        if given and not given.exists():
            raise VCapError(f"{given} does not exist. Check the path; a recording is a sensor's file or a folder.")
    if path.is_dir():
        return _folder(source, Listing(path), None)
    if not path.is_file():
        raise VCapError(f"{path} is neither a file nor a folder. Choose a recording.")
    return _sensor_file(source, path) or _folder(source, Listing(path.parent), path)


def _sensor_file(source: Source, path: Path) -> Recording | None:
    """None for any other kind of file. Contents decide, so a wrong suffix does no harm."""
    start, suffix = read_part(path, 0, len(DATABASE)), path.suffix.lower()
    if start.startswith((BAG, DATABASE)):
        from .realsense import RealSenseRecording
        from .rosbag import Bag
        from .rosdb import Database

        return RealSenseRecording(source, path, Bag(path) if start.startswith(BAG) else Database(path))
    if start.startswith(ZIP) and (suffix == ".r3d" or not Listing(path.parent).folder(*DEPTH_FOLDERS)):
        from .record3d import Record3DRecording

        return Record3DRecording(source, path)
    if start.startswith(MATROSKA):
        from .kinect import KinectRecording, is_kinect

        return KinectRecording(source, path) if is_kinect(path) else None
    if suffix in SENSOR_SUFFIXES:
        raise VCapError(f"{path} is cut short, or is not a {suffix} file inside. Copy or export it again.")
    return None


def _folder(source: Source, root: Listing, file: Path | None) -> Recording:
    """The recording in `root`, which the user chose, or chose `file` in."""
    from .folder import FolderRecording

    is_part = root.path.resolve().name.lower() in (*FRAME_FOLDERS, "scene", "distortion")
    if is_part and not (source.depth or root.folder(*DEPTH_FOLDERS)):
        outer = Listing(root.path.resolve().parent)
        if outer.folder(*DEPTH_FOLDERS, *COLOR_FOLDERS, "rgbd") and not _holds_both(root):
            root, file = outer, None
    video = file if file and file.suffix.lower() in VIDEO_SUFFIXES else None
    if source.depth:
        return FolderRecording(source, root, video)
    video = None if root.folder(*COLOR_FOLDERS) else video  # beside the colour images, it is a preview
    is_record3d = root.folder("rgbd") or (root.folder("rgb") and "metadata.json" in root and _has_exr(root))
    if is_record3d and not root.get("intrinsic.json"):
        from .record3d import Record3DRecording

        return Record3DRecording(source, root.path)
    if (colors := root.get("rgb.txt")) and (depths := root.get("depth.txt")):
        from .tum import TumRecording

        return TumRecording(source, root, colors, depths)
    if (odometry := root.get("odometry.csv")) and not root.folder(*COLOR_FOLDERS):
        from .stray import StrayRecording

        return StrayRecording(source, root, odometry)
    if not root.folder(*DEPTH_FOLDERS) and (lone := _lone_recording(source, root, file)):
        return lone
    return FolderRecording(source, root, video)


def _holds_both(folder: Listing) -> bool:
    """A folder called images may be a whole recording."""
    names = [path.name.lower() for path in folder.files(*IMAGE_SUFFIXES)]
    return 0 < sum("depth" in name for name in names) <= len(names) / 2


def _has_exr(root: Listing) -> bool:
    folder = root.folder("depth")
    return bool(folder and Listing(folder).files(".exr"))


def _lone_recording(source: Source, root: Listing, file: Path | None) -> Recording | None:
    """The Depthkit clip that `file` is part of, or else the only sensor's file or clip in the folder."""
    texts = [path for path in root.files(".txt", ".json")[:TEXTS_TRIED] if mentions(path, depthkit.MARK)]
    clips = {text: depthkit.media_of(text, root, alone=len(texts) == 1) for text in texts}
    if file and file.suffix.lower() in (*VIDEO_SUFFIXES, *IMAGE_SUFFIXES):
        named = [text for text in texts if file.name.lower().startswith(text.stem.lower())]
        if owners := named or texts * (len(texts) == 1):
            text = max(owners, key=lambda path: len(path.stem))
            return depthkit.DepthkitRecording(source, text, clips[text] if file in clips[text] else [file])
        if root.files(*IMAGE_SUFFIXES) != [file]:  # a single picture is a thumbnail, and more are frames
            return None
    found = [file] if file in clips else [*texts, *root.files(*SENSOR_SUFFIXES)]
    if len(found) > 1:
        raise VCapError(f"{root.path} holds {len(found)} recordings, such as {found[0].name}. Choose one of them.")
    if found and found[0] in clips:
        return depthkit.DepthkitRecording(source, found[0], clips[found[0]])
    return _sensor_file(source, found[0]) if found else None
