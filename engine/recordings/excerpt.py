"""A range of a recording's frames, as a recording of its own."""

from dataclasses import replace
from pathlib import Path

from ..camera import Camera
from ..errors import VCapError
from ..source import Source
from .recording import Frame, Recording, Sound


class Excerpt(Recording):
    """Its frames, its times and its world start at the range's first frame."""

    def __init__(self, whole: Recording, source: Source) -> None:
        start, stop = source.start, len(whole) if source.stop is None else source.stop
        if not start < stop <= len(whole):
            raise VCapError(
                f"{whole.path} has frames 0 to {len(whole) - 1}, so the range {start}:{stop} cannot be used. "
                f"Give a range within 0:{len(whole)}; its end is excluded."
            )
        self._whole, self._frames = whole, range(start, stop)
        self.source = replace(whole.source, start=start, stop=source.stop)
        self.path, self.format, self.notes, self.fps = whole.path, whole.format, whole.notes, whole.fps
        self.times = whole.times[start:stop] - whole.times[start]
        self._world_from_whole = whole.camera(start).camera_from_world
        if whole.up is not None:
            self.up = self._world_from_whole[:3, :3] @ whole.up

    def camera(self, index: int) -> Camera:
        camera = self._whole.camera(self._frames[index])
        return replace(camera, world_from_camera=self._world_from_whole @ camera.world_from_camera)

    def frame(self, index: int) -> Frame:
        return replace(self._whole.frame(self._frames[index]), camera=self.camera(index))

    def sound(self) -> Sound | None:
        sound = self._whole.sound()
        return sound and replace(sound, start=sound.start + float(self._whole.times[self._frames.start]))

    def frame_folders(self) -> set[Path]:
        return self._whole.frame_folders()

    def files(self) -> list[Path]:
        return self._whole.files()
