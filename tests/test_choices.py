"""Who is followed, and with whose mattes."""

import cv2
import numpy as np
import pytest

from vcap.engine.choices import Choices
from vcap.engine.errors import VCapError
from vcap.engine.preparation import find_in_frames
from vcap.engine.progress import silent
from vcap.engine.recordings import open_recording
from vcap.engine.recordings.recording import Frame
from vcap.engine.recordings.writer import write_folder

FRAMES = 4


@pytest.fixture(scope="module")
def duet(samples, tmp_path_factory):
    """The middle of the sample, twice: at the left as filmed, and at the right mirrored and 30% further away."""

    def doubled(frame):
        middle = slice(frame.camera.width // 4, frame.camera.width // 4 + frame.camera.width // 2)
        color, depth = frame.color[:, middle], frame.depth[:, middle]
        return Frame(np.hstack([color, color[:, ::-1]]), np.hstack([depth, 1.3 * depth[:, ::-1]]), frame.camera)

    take, folder = open_recording(samples / "take"), tmp_path_factory.mktemp("duet") / "take"
    write_folder(folder, (doubled(take.frame(index)) for index in range(FRAMES)), take.fps)
    return open_recording(folder)


def mattes(recording, cache, **choices):
    found = find_in_frames(recording, list(range(FRAMES)), cache, silent, Choices(**choices)).detections
    return [found[index].matte for index in found.found]


def sides(recording, cache, **choices):
    middle = recording.camera(0).width / 2
    return "".join(
        "LR"[int(each.corner[0] + each.mask.shape[1] / 2 > middle)] for each in mattes(recording, cache, **choices)
    )


def test_people_are_counted_from_the_left(duet, cache):
    assert (sides(duet, cache, person=1), sides(duet, cache, person=2)) == ("LLLL", "RRRR")
    with pytest.raises(VCapError, match="fits the chosen person"):
        sides(duet, cache, person=3)


def test_a_depth_range_leaves_the_other_person_out(duet, cache):
    left = mattes(duet, cache, person=1)[0]
    distance = np.median(duet.frame(0).depth[tuple((np.argwhere(left.mask) + left.corner[::-1]).T)])
    assert (sides(duet, cache, far=1.15 * distance), sides(duet, cache, near=1.15 * distance)) == ("LLLL", "RRRR")
    assert mattes(duet, cache, far=distance + 0.05)[0].mask.sum() < 0.9 * left.mask.sum()


@pytest.mark.parametrize("kind", ["white", "ones", "alpha", "half size"])
def test_the_users_mattes_are_used_as_they_are(duet, cache, tmp_path, kind):
    width, height = duet.camera(0).width, duet.camera(0).height
    for index in range(FRAMES):
        mask = np.zeros((height, width), np.uint8)
        mask[10 + 2 * index :, width // 2 + 20 :] = 255
        image = {
            "white": mask,
            "ones": mask // 255,
            "alpha": np.dstack([255 - mask] * 3 + [mask]).astype(np.uint16) * 257,
            "half size": mask[::2, ::2],
        }[kind]
        cv2.imwrite(str(tmp_path / f"{kind} {index + 8}.PNG"), image)
    (tmp_path / "._1.png").touch()
    found = mattes(duet, cache, mattes=tmp_path)
    assert [each.corner.tolist() for each in found] == [[width // 2 + 20, 10 + 2 * index] for index in range(FRAMES)]
    assert all(each.mask.mean() > 0.999 for each in found)


def test_mattes_that_do_not_fit_are_named(duet, cache, tmp_path):
    with pytest.raises(VCapError, match=r"holds 0 mattes, but .* has 4 frames"):
        mattes(duet, cache, mattes=tmp_path)
    for index in range(FRAMES):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.zeros((10, 70), np.uint8))
    with pytest.raises(VCapError, match=r"0\.png is 70x10"):
        mattes(duet, cache, mattes=tmp_path)
    (tmp_path / "0.png").write_bytes(b"")
    with pytest.raises(VCapError, match=r"0\.png is not a readable image"):
        mattes(duet, cache, mattes=tmp_path)
