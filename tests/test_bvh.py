"""The BVH reader, against hand calculations, a slow reference and Blender's importer."""

import contextlib
import re
import subprocess
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vcap.engine.errors import VCapError
from vcap.engine.launch import bpy_python
from vcap.engine.motion.bvh import parse_bvh, read_bvh, write_bvh

ARM = """HIERARCHY
ROOT Upper Arm
{
  OFFSET 5 5 5
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Elbow
  {
    OFFSET 2 0 0
    CHANNELS 6 Yrotation Zrotation Xrotation Xposition Yposition Zposition
    JOINT Hand
    {
      OFFSET 0 1 0
      CHANNELS 0
      End Site
      {
        OFFSET 0 3 0
      }
    }
  }
}
MOTION
Frames: 3
Frame Time: .04
1 0 0 0 0 0 0 0 0 2 0 0
1 0 4 90 0 0 0 0 90 2 0 0
3 2 1 20 -70 130 45 10 -100 2.5 0.5 0
"""


def positions(motion, frames):
    return motion.world_from_joints(np.array(frames, float))[..., :3, 3]


def test_positions_by_hand():
    motion = parse_bvh(ARM)
    assert (motion.names, motion.frame_time) == (("Upper Arm", "Elbow", "Hand"), 0.04)
    assert motion.tips[2].tolist() == [0, 3, 0]
    assert motion.rest_positions().tolist() == [[5, 5, 5], [7, 5, 5], [7, 6, 5]]
    assert positions(motion, [1])[0] == pytest.approx(np.array([[1, 0, 4], [1, 2, 4], [1, 2, 5]]))
    assert positions(motion, [0.5])[0, 1] == pytest.approx([1 + 2**0.5, 2**0.5, 2])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ARM,
        ARM.replace("\n", "\r\n"),
        ARM.replace("\n", "\r"),
        ARM.lower(),
        ARM.replace("\n  {", " {"),
        ARM.replace(" ", "\t").replace("\n", "\n \n\n"),
    ],
)
def test_other_spellings_give_the_same_motion(tmp_path, text):
    (tmp_path / "a.bvh").write_bytes(text.encode())
    assert positions(read_bvh(tmp_path / "a.bvh"), [2]) == pytest.approx(positions(parse_bvh(ARM), [2]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HIERARCHY", "glTF", "does not start with HIERARCHY"),
        ("MOTION", "", "no MOTION section"),
        ("Frames: 3", "Frames: 9", "line 26: it holds 3 frames, and line 22 promises 9"),
        ("Frames: 3", "Frames: 2", "line 26: it holds 3 frames, and line 22 promises 2"),
        ("Frames: 3", "Frames: 999999999", "line 22: the frame count"),
        ("2.5 0.5 0\n", "2.", "line 26: a frame has 10 values"),
        ("2.5", "1e300", "line 26: .*over 1e"),
        ("ROOT Upper Arm", "ROOT a {\n" + "JOINT b {\n" * 3000, "line 2002: it has over 2000 joints"),
        (".04", "0", "line 23: the frame time"),
        ("1 0 4 90", "1 0 90", "line 25: a frame has 11 values, but the joints have 12"),
        ("2.5", "2,5", "line 26: .*2,5"),
        ("2.5", "nan", "line 26: .*not finite"),
        ("6 Yrotation", "6 Wrotation", "line 9: expected a count"),
        ("OFFSET 2 0 0", "", "Elbow has no OFFSET"),
        ("}\nMOTION", "MOTION", "brace is not closed"),
    ],
)
def test_errors_name_the_line(tmp_path, old, new, message):
    (tmp_path / "a.bvh").write_text(ARM.replace(old, new))
    with pytest.raises(VCapError, match=message):
        read_bvh(tmp_path / "a.bvh")


def test_a_written_motion_reads_back(tmp_path):
    write_bvh(tmp_path / "a.bvh", motion := parse_bvh(ARM))
    again = read_bvh(tmp_path / "a.bvh")
    assert (again.names, again.frame_time, again.tips[2].tolist()) == (motion.names, 0.04, [0, 3, 0])
    assert again.world_from_joints() == pytest.approx(motion.world_from_joints(), abs=1e-5)


def channel_matrix(axis, degrees):
    matrix, i, j = np.eye(4), (axis + 1) % 3, (axis + 2) % 3
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix[i, i], matrix[i, j], matrix[j, i], matrix[j, j] = cos, -sin, sin, cos
    return matrix


triples = st.tuples(*[st.floats(-400, 400)] * 3)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.permutations(range(3)), triples, triples, st.booleans()), min_size=1, max_size=5))
def test_a_chain_is_the_product_of_its_channels_in_the_files_order(joints):
    text, values, expected = "HIERARCHY\n", [], np.eye(4)
    for index, (order, shift, angles, slides) in enumerate(joints):
        channels = [f"{axis}position" for axis in "XYZ"] * slides + [f"{'XYZ'[axis]}rotation" for axis in order]
        offset = " ".join(map(str, (1, 2, 3) if slides else shift))
        text += (
            f"{'JOINT' if index else 'ROOT'} j\n{{\nOFFSET {offset}\nCHANNELS {len(channels)} {' '.join(channels)}\n"
        )
        values += [*shift] * slides + [*angles]
        expected[:3, 3] += expected[:3, :3] @ shift
        for axis, angle in zip(order, angles):
            expected = expected @ channel_matrix(axis, angle)
    text += "}\n" * len(joints) + f"MOTION\nFrames: 1\nFrame Time: 1\n{' '.join(map(str, values))}"
    assert parse_bvh(text).world_from_joints(np.zeros(1))[0, -1] == pytest.approx(expected, abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.integers(0, len(ARM)), st.integers(0, 40), st.sampled_from(["", "{", "}", "\n", "End Site\n", "ROOT a\n", "-"])
)
def test_damaged_text_is_refused_or_gives_a_finite_motion(start, length, inserted):
    with contextlib.suppress(ValueError):
        assert np.isfinite(positions(parse_bvh(ARM[:start] + inserted + ARM[start + length :]), [0, 1.5])).all()


IN_BLENDER = """
import sys, bpy, numpy
for index, path in enumerate(sys.argv[2:]):
    bpy.ops.import_anim.bvh(filepath=path, axis_forward="Y", axis_up="Z", frame_start=1)
    bpy.context.scene.frame_set(3)
    bones = bpy.context.object.pose.bones
    numpy.savez(f"{sys.argv[1]}/{index}.npz", **{bone.name: bone.head[:] for bone in bones})
"""


def assert_as_in_blender(paths, folder):
    if not bpy_python():
        pytest.skip("needs bpy")
    subprocess.run([bpy_python(), "-c", IN_BLENDER, folder, *paths], check=True, capture_output=True)
    for index, path in enumerate(paths):
        with np.load(folder / f"{index}.npz") as heads:
            theirs = np.array([heads[name] for name in read_bvh(path).names])
        assert positions(read_bvh(path), [2])[0] == pytest.approx(theirs, abs=1e-3 * np.ptp(theirs)), path.name


def test_blender_agrees(tmp_path):
    (tmp_path / "arm.bvh").write_text(ARM.replace("Upper Arm", "Upper"))
    assert_as_in_blender([tmp_path / "arm.bvh"], tmp_path)


def test_blender_agrees_on_real_files(shared, tmp_path):
    """The first frames of one file for each skeleton."""
    for path in sorted((shared / "data/bvh").rglob("*.bvh")):
        head, rest = re.split(r"Frames:\s*\d+", path.read_text())
        if len(motion := read_bvh(path)) >= 3:
            name = f"{zlib.crc32(repr(motion.names).encode())}.bvh"
            (tmp_path / name).write_text(head + "Frames: 3\n" + "\n".join(rest.strip().splitlines()[:4]) + "\n")
    assert_as_in_blender(sorted(tmp_path.glob("*.bvh")), tmp_path)
