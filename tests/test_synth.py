"""The simulated sensor, filming a puppet of boxes, and real characters where they are present."""

import json
import struct
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import trimesh
from PIL import Image

from vcap.engine.camera import Camera
from vcap.engine.camera_file import read_cameras
from vcap.engine.errors import VCapError
from vcap.engine.geometry.mesh import unit
from vcap.engine.motion.bvh import read_bvh
from vcap.engine.recordings import open_recording
from vcap.engine.synth import Settings, random_settings, synthesize
from vcap.engine.synth.cutout import cut_out
from vcap.engine.synth.depth import DepthSensor
from vcap.engine.synth.human import load_human
from vcap.engine.synth.lighting import Lighting, cast_shadows, shade
from vcap.engine.synth.model import Surface
from vcap.engine.synth.retarget import Performance
from vcap.engine.synth.skeleton import BONES, PARENTS
from vcap.engine.synth.turn import bank_poses

SPINE = {"Hips": 0.95, "Spine": 1.05, "Spine1": 1.17, "Spine2": 1.3, "Neck": 1.48, "Head": 1.6}
LIMBS = {"Shoulder": (0.05, 1.42), "Arm": (0.2, 1.42), "ForeArm": (0.45, 1.42), "Hand": (0.7, 1.42)}
LIMBS |= {"UpLeg": (0.1, 0.9), "Leg": (0.1, 0.5), "Foot": (0.1, 0.08)}
REST = {bone: np.array([0, y, 0]) for bone, y in SPINE.items()}
REST |= {side + b: np.array([s * x, y, 0]) for side, s in (("Left", 1), ("Right", -1)) for b, (x, y) in LIMBS.items()}
SMALL = Settings(start=0, frames=3, fps=4, bank_frames=4, views=4, size=(240, 200))


def children(bone):
    return [child for child, parent in PARENTS.items() if parent == bone]


def write_puppet(path):
    """A box on each bone, in centimetres under hips that scale them to metres."""
    ends = [np.array([REST[bone], REST[(children(bone) or [bone])[0]]]) for bone in BONES]
    boxes = [trimesh.creation.box(bounds=[end.min(axis=0) - 0.08, end.max(axis=0) + 0.08]) for end in ends]
    mesh, picture = trimesh.util.concatenate(boxes), BytesIO()
    Image.new("RGB", (4, 4), (200, 60, 40)).save(picture, "PNG")
    binds = np.tile(np.eye(4), (len(BONES), 1, 1))
    binds[:, 3, :3] = [-100 * REST[bone] for bone in BONES]
    arrays = [
        (100 * mesh.vertices, "<f4", "VEC3"),
        (mesh.vertices[:, :2] / 2 + [0.5, 0], "<f4", "VEC2"),
        (np.repeat(np.arange(len(BONES)), 32).reshape(-1, 4), "<u2", "VEC4"),
        (np.full((len(mesh.vertices), 4), 0.25), "<f4", "VEC4"),
        (mesh.faces.ravel(), "<u2", "SCALAR"),
        (binds, "<f4", "MAT4"),
    ]
    chunks = [np.array(values, kind).tobytes() for values, kind, _ in arrays] + [picture.getvalue()]
    nodes = [{"name": f"mixamorig:{bone}", "children": [BONES.index(c) for c in children(bone)]} for bone in BONES]
    nodes[0] |= {"translation": REST["Hips"].tolist(), "scale": [0.01] * 3}
    for bone, parent in PARENTS.items():
        nodes[BONES.index(bone)]["translation"] = (100 * (REST[bone] - REST[parent])).tolist()
    attributes = {"POSITION": 0, "TEXCOORD_0": 1, "JOINTS_0": 2, "WEIGHTS_0": 3}
    tree = {
        "nodes": [*nodes, {"mesh": 0, "skin": 0, "scale": [7, 7, 7]}],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": 4, "material": 0}]}],
        "skins": [{"joints": list(range(len(BONES))), "inverseBindMatrices": 5}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"bufferView": 6}],
        "bufferViews": [{"byteOffset": sum(map(len, chunks[:i])), "byteLength": len(c)} for i, c in enumerate(chunks)],
        "accessors": [
            {"bufferView": i, "componentType": 5126 if kind == "<f4" else 5123, "count": len(values), "type": shape}
            for i, (values, kind, shape) in enumerate(arrays)
        ],
    }
    text, binary = json.dumps(tree).encode(), b"".join(chunks)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON")
    path.write_bytes(header + text + struct.pack("<I4s", len(binary), b"BIN") + binary)


def write_wave(path):
    """One second, after a T-pose, in which the left arm rises from level to upright."""
    order = []

    def joint(bone):
        order.append(bone)
        offset = " ".join(map(str, REST[bone] - REST[PARENTS.get(bone, bone)]))
        inner = "".join(f"JOINT {joint(child)}" for child in children(bone))
        return f"{bone}\n{{\nOFFSET {offset}\nCHANNELS 1 Zrotation\n{inner}}}\n"

    text = f"HIERARCHY\nROOT {joint('Hips')}MOTION\nFrames: 4\nFrame Time: 0.5\n"
    rows = [" ".join(str(angle * (bone == "LeftArm")) for bone in order) for angle in (0, 0, 45, 90)]
    path.write_text(text + "\n".join(rows))


@pytest.fixture(scope="module")
def puppet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puppet")
    write_puppet(folder / "puppet.glb")
    write_wave(folder / "wave.bvh")
    return folder / "puppet.glb", folder / "wave.bvh"


def test_the_puppet_stands_on_the_floor_and_raises_its_left_arm(puppet):
    human = load_human(puppet[0])
    model, joints = human.posed(Performance(read_bvh(puppet[1]), "wave").poses(np.array([1.0]))[0])
    at = dict(zip(BONES, joints))
    assert (human.height, model.vertices[:, 1].min()) == pytest.approx((1.68, 0), abs=1e-4)
    assert at["LeftHand"] - at["LeftArm"] == pytest.approx([0, 0.5, 0], abs=1e-4)
    assert at["RightHand"] - at["RightArm"] == pytest.approx([-0.5, 0, 0], abs=1e-4)


@pytest.mark.parametrize("sensor", ["tof", "stereo", "phone"])
def test_the_recorded_depth_lands_on_the_true_views(puppet, tmp_path, sensor):
    synthesize(*puppet, tmp_path, replace(SMALL, sensor=sensor))
    take, truth = open_recording(tmp_path / "take"), tmp_path / "truth"
    joints = np.load(truth / "take_joints.npz")["positions"]
    assert (len(take), take.fps, len(open_recording(tmp_path / "bank")), joints.shape) == (3, 4, 4, (3, 20, 3))
    views = read_cameras(tmp_path / "cameras.json")
    assert len(views) == 4
    for view in views:
        frame, mask = take.frame(view.frame), np.array(Image.open(truth / f"take_mask/{view.frame:06}.png"))
        column, row, depth = frame.camera.project(joints[view.frame, 0])
        assert depth - frame.depth[round(row), round(column)] == pytest.approx(0.08, abs=0.04)
        rows, columns = np.nonzero((mask == 255) & (np.abs(frame.depth - depth) < 0.2))
        points = frame.camera.unproject(columns, rows, frame.depth[rows, columns])
        pixels = view.camera.project(points)[:, :2].round().astype(int)
        x, y = pixels[((pixels >= 0) & (pixels < SMALL.size)).all(axis=1)].T
        picture = np.array(Image.open(truth / f"{view.name}.png"))
        assert (picture[y, x, 3] > 0).mean() > 0.8
        faint = picture[(picture[..., 3] > 0) & (picture[..., 3] < 128)]
        assert (faint[:, 0] > faint[:, 3]).all()  # straight alpha: premultiplied colour cannot exceed it


def test_the_seed_decides_every_byte(puppet, tmp_path):
    def film(name, seed):
        synthesize(*puppet, tmp_path / name, replace(SMALL, seed=seed, start=None, restyle=True, compact=True))
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*g"))]

    assert film("a", 1) == film("b", 1) != film("c", 2)


def test_bad_input_is_named_and_leaves_nothing(puppet, tmp_path):
    with pytest.raises(VCapError, match=r"lasts 1\.00 s, but the take would end at 3\.50 s"):
        synthesize(*puppet, tmp_path / "out", replace(SMALL, start=3))
    with pytest.raises(VCapError, match="not a rigged, textured GLB"):
        synthesize(puppet[1], puppet[1], tmp_path / "out", SMALL)
    with pytest.raises(VCapError, match="number of frames cannot be 0"):
        Settings(frames=0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("count", "widest_gap"), [(4, 140), (36, 20)])
def test_a_bank_shows_every_side(puppet, count, widest_gap):
    first = Performance(read_bvh(puppet[1]), "wave").poses(np.zeros(1))[0]
    for seed in range(5):
        facing = np.array([p.rotations["Hips"][:, 2] for p in bank_poses(count, first, np.random.default_rng(seed))])
        yaws = np.sort(np.degrees(np.arctan2(facing[:, 0], facing[:, 2])))
        assert np.diff(yaws, append=yaws[0] + 360).max() < widest_gap


def test_random_cases_vary_as_documented():
    cases = [random_settings(seed) for seed in range(300)]
    assert np.mean([case.bank_frames <= 8 for case in cases]) == pytest.approx(1 / 3, abs=0.07)
    assert np.mean([case.upper_body for case in cases]) == pytest.approx(1 / 5, abs=0.07)
    assert all(345 < case.fill * case.size[1] < 905 for case in cases)


def test_a_cut_out_keeps_the_opaque_area():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)[[[0, 1, 2], [0, 2, 3]]]
    disc = np.hypot(*(np.indices((200, 200)) - 99.5)) < 80
    corners = cut_out(np.dstack([0.1 * square, np.zeros((2, 3)), square]), disc)
    assert trimesh.triangles.area(corners[..., :3]).sum() == pytest.approx(np.pi * 0.04**2, rel=0.03)


def test_light_adds_linearly_and_the_body_blocks_it(puppet):
    light = Lighting(np.full((2, 3), 0.2), np.array([[0.0, 0, 1]]), np.full((1, 3), 0.8), 0.0)
    points = np.array([[[0, 1.2, -0.5], [0.6, 0.6, -0.5]]], np.float32)  # behind the chest, and beside the legs
    ones = np.ones((1, 2, 3), np.float32)
    wall = Surface(ones[..., 0], ones[..., 0], ones / 2, points, ones * np.float32([0, 0, 1]))
    image = shade(wall, np.array([0.0, 1, 3]), light, cast_shadows(load_human(puppet[0]).model, light), 1.0)
    assert image[0, :, 0].tolist() == [89, 188]  # sRGB of 0.1 and 0.5


def test_a_stereo_shadow_is_as_wide_as_the_difference_in_disparity():
    depth, rng = np.full((100, 300), 4, np.float32), np.random.default_rng(0)
    depth[:, 100:200] = 1
    sensor = DepthSensor.random("stereo", Camera(300, 100, np.diag([400.0, 400, 1])), rng)
    holes = (replace(sensor, baseline=0.08, shift=np.zeros(2)).measure(depth, 0 * depth, rng) == 0).mean(axis=0) > 0.9
    assert np.flatnonzero(holes).tolist() == list(range(200, 223))  # within 400 * 0.08 * (1 - 1 / 4) of column 199


@pytest.mark.parametrize("person", ["Asian_F_1_Casual", "young_african_female"])
def test_real_limbs_point_as_in_every_family_of_motion(shared, person):
    human = load_human(shared / f"data/humans/train/{person}.glb")
    for name in "cmu/08_08_walk", "accad/Male1_C03_Run", "cmu_daz/jump", "cmu_other/jumping_jacks":
        motion = read_bvh(shared / f"data/bvh/train/{name}.bvh")
        performance = Performance(motion, name)
        ours = dict(zip(BONES, human.posed(performance.poses(np.array([30 * motion.frame_time]))[0])[1]))
        points = motion.world_from_joints(np.array([31]))[0, :, :3, 3]
        theirs = {bone: points[joint] for bone, joint in performance.joints.items()}
        for bone in "LeftHand", "RightForeArm", "LeftLeg", "RightFoot":
            directions = [unit(at[bone] - at[PARENTS[bone]]) for at in (ours, theirs)]
            assert directions[0] == pytest.approx(directions[1], abs=0.01), (name, bone)
