"""Formats that keep a depth image in a file for each frame, beside colour images or a colour video."""

from pathlib import Path

import numpy as np

from ..errors import VCapError
from .images import Size, decode_color, decode_depth, decode_plain, image_size, in_metres
from .reader import Reader
from .recording import Sound
from .sources import read_file
from .upsample import raise_depth
from .video import Video

Colors = list[Path] | Video


class ImageSequence(Reader):
    """Depth is registered to the colour, and may be coarser. A format calls `_set_frames` before the other setters."""

    def _set_frames(
        self,
        colors: Colors,
        depths: list[Path],
        pairs: tuple[np.ndarray, np.ndarray],
        unit: float | None,
        size: Size | None = None,
        confidences: dict[Path, Path] | None = None,
    ) -> int:
        """`pairs` index the colours and the depths. Returns how many stand, as a last frame may be half written."""
        self._colors, self._depths, self._pairs, self._unit = colors, depths, np.column_stack(pairs), unit
        self._confidences = confidences or {}
        self._files = [*([colors.path] if isinstance(colors, Video) else colors), *depths, *self._confidences.values()]
        count, lost = len(self._pairs), colors.lost if isinstance(colors, Video) else 0
        self._note_unpaired(len(colors), max(len(depths) - lost, count), count)
        if not count:
            return 0
        color, depth = self._pairs[0]
        if isinstance(colors, Video):
            self._size = colors.size
        else:
            self._size = size or image_size(read_file(colors[color]), colors[color])
        height, width = decode_depth(read_file(depths[depth]), depths[depth]).shape
        self._depth_size = width, height
        if count > 1 and not self._is_whole(*self._pairs[-1]):
            count, lost = count - 1, lost + 1
            self._pairs = self._pairs[:-1]
        if lost:
            self._note_cut(count, lost)
        return count

    def sound(self) -> Sound | None:
        return self._colors.sound(self._pairs[0, 0]) if isinstance(self._colors, Video) else None

    def _images(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        color, path = self._color(self._pairs[index, 0]), self._depths[self._pairs[index, 1]]
        depth, confidence = in_metres(decode_depth(read_file(path), path, self._depth_size), self._unit), None
        if rating := self._confidences.get(path):
            confidence = np.atleast_3d(decode_plain(read_file(rating), rating, self._depth_size))[..., 0]
        return color, raise_depth(depth, color, path, confidence)

    def _color(self, index: int) -> np.ndarray:
        if isinstance(self._colors, Video):
            return self._colors.color(index)
        return decode_color(read_file(self._colors[index]), self._colors[index], self._size)

    def _is_whole(self, color: int, depth: int) -> bool:
        try:
            decode_depth(read_file(self._depths[depth]), self._depths[depth])
            if not isinstance(self._colors, Video):
                decode_color(read_file(self._colors[color]), self._colors[color], None)
        except VCapError:
            return False
        return True
