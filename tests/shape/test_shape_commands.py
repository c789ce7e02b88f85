"""`vcap shape` and `vcap export`, and their files read back."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from vcap.engine.body.skeleton import NAMES
from vcap.engine.errors import VCapError
from vcap.engine.exporting.pc2 import read_pc2
from vcap.engine.motion.bvh import read_bvh, write_bvh
from vcap.engine.shape.driving import drive
from vcap.engine.shape.mesh_files import read_meshes
from vcap.engine.shape.meshes import decode_image
from vcap.engine.shape.model_file import load_model
from vcap.engine.shape.simplifying import simplified
from vcap.engine.synth.gltf import read_glb

SQUARE = "v 0 0 {0}\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n"


@pytest.mark.parametrize(("name", "made"), [("a.npz", "a.npz"), ("é b.OBJ", "é b"), ("a.ply", "a"), ("a", "a")])
def test_a_sequence_reads_back_with_its_texture(vcap, model, model_file, walk, walk_file, tmp_path, name, made):
    assert vcap("shape", "generate", model_file, walk_file, "-o", tmp_path / name)[0] == 0
    read, expected = read_meshes(tmp_path / made), model.vertices(drive(model, walk))
    assert np.abs(read.vertices[:, read.faces] - expected[:, model.faces]).max() < 1e-4
    assert np.abs(read.look.uvs[read.look.uv_faces] - model.look.uvs[model.look.uv_faces]).max() < 1e-5
    if name != "a.ply":
        assert np.array_equal(read.look.image, model.look.image)


def test_a_point_cache_comes_with_its_mesh(vcap, body, walk, walk_file, tmp_path):
    assert vcap("shape", "generate", "body", walk_file, "-o", tmp_path / "a.pc2", "--fps", 10)[0] == 0
    cache, mesh = read_pc2(tmp_path / "a.pc2"), trimesh.load(tmp_path / "a.pc2.obj", process=False, maintain_order=True)
    assert np.abs(cache - body.vertices(drive(body, walk))[::3]).max() < 0.015
    assert np.abs(mesh.vertices - cache[0]).max() < 1e-5


def test_meshes_to_skeleton_to_model_to_meshes(vcap, filmed, tmp_path):
    meshes, motion, model, out = (tmp_path / name for name in ("in.npz", "own.bvh", "model", "out.npz"))
    np.savez(meshes, vertices=filmed[0].vertices, faces=filmed[0].faces)
    assert vcap("shape", "skeleton", meshes, "-o", motion)[0] == 0
    code, said, _ = vcap("shape", "train", meshes, meshes, *["--motion", motion] * 2, "--frames", "0:40", "-o", model)
    assert (code, "80 training frames" in said, "42 other frames" in said) == (0, True, True)
    assert vcap("shape", "generate", model, motion, "-o", out)[0] == 0
    assert np.linalg.norm(np.load(out)["vertices"] - filmed[0].vertices, axis=2).mean() < 0.001


def test_a_saved_map_is_followed(vcap, walk_file, tmp_path):
    path, out = tmp_path / "map.json", tmp_path / "out.bvh"
    assert "L_elbow" in vcap("shape", "map", walk_file, "-o", path)[1]
    stored = json.loads(path.read_text())
    stored["joints"] |= {"LeftArm": "L_collar"}
    path.write_text(json.dumps(stored), "utf-8-sig")
    elbows = []
    for options in [], ["--map", path]:
        assert vcap("shape", "generate", "body", walk_file, "-o", out, *options)[0] == 0
        elbows.append(read_bvh(out).world_from_joints()[:, read_bvh(out).names.index("LeftForeArm"), 0, 3].mean())
    assert elbows[1] > elbows[0] + 0.05


def test_files_are_in_numeric_order_however_they_are_saved(tmp_path):
    for name, height, ending in ("Frame 10.OBJ", 3, "\r\n"), ("frame 2.obj", 2, "\n"), ("frame 1.obj", 1, "\r"):
        (tmp_path / name).write_bytes(("\ufeff" + SQUARE.format(height).replace("\n", ending)).encode())
    (tmp_path / "._frame 1.obj").write_bytes(b"\0\5")
    meshes = read_meshes(tmp_path)
    assert (meshes.vertices[:, 0, 2].tolist(), meshes.faces.tolist()) == ([1, 2, 3], [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("v 0 0 0\n" + SQUARE, "topology changes: 2.obj"),
        (SQUARE.replace("1 2 3 4", "2 3 4 1"), "topology changes: 2.obj"),
        (SQUARE.replace("3 4", "3 9"), "2.obj is not a whole mesh"),
        (SQUARE.replace("1 1", "1 nan"), "not a finite number"),
    ],
)
def test_bad_meshes_are_named(tmp_path, second, message):
    (tmp_path / "1.obj").write_text(SQUARE.format(0))
    (tmp_path / "2.obj").write_text(second.format(0))
    with pytest.raises(VCapError, match=message):
        read_meshes(tmp_path)


def test_mistakes_get_a_message_and_lose_nothing(vcap, walk, walk_file, model_file, filmed, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used/mine.txt").write_text("kept")
    np.savez(meshes := tmp_path / "in.npz", vertices=filmed[0].vertices, faces=filmed[0].faces)
    write_bvh(short := tmp_path / "short.bvh", walk[:5])
    before = walk_file.read_bytes()
    for arguments, message in (
        (["generate", "body", walk_file, "-o", walk_file], "never overwritten"),
        (["generate", "body", walk_file, "-o", tmp_path / "used.obj"], "is in use"),
        (["generate", "body", walk_file, "-o", tmp_path / "a.fbx"], "names no format"),
        (["generate", "body", walk_file, "-o", tmp_path / "a.npz", "--loop", 1e9], "over 1000000 frames"),
        (["generate", walk_file, walk_file, "-o", tmp_path / "a.npz"], "not a shape model"),
        (["generate", "body", walk_file, "-o", tmp_path / "a.npz", "--map", short], "not a joint map"),
        (["train", meshes, "-o", meshes], "never overwritten"),
        (["train", meshes, "--motion", short, "-o", tmp_path / "m"], "has 61 meshes, but"),
        (["skeleton", model_file, "-o", tmp_path / "a.bvh"], "not a mesh sequence"),
    ):
        code, _, errors = vcap("shape", *arguments)
        assert (code, message in errors) == (1, True), errors
    assert walk_file.read_bytes() == before
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in.npz", "mine.txt", "short.bvh", "used"]


def test_fewer_triangles_keep_the_shape_and_the_colours(model, filmed):
    def sampled(each):
        image = decode_image(each.look.image)
        across, up = each.look.uvs[each.look.uv_faces].mean(axis=1).T * len(image)
        return each.vertices(each.clip(filmed[1][20:21]))[0][each.faces].mean(axis=1), image[
            -1 - up.astype(int), across.astype(int)
        ]

    small = simplified(model, 1500)
    (places, colors), (small_places, small_colors) = sampled(model), sampled(small)
    gaps, nearest = cKDTree(places).query(small_places)
    assert (len(small.faces) <= 1500, gaps.mean() < 0.02) == (True, True)
    assert np.median(np.abs(colors[nearest].astype(int) - small_colors).max(axis=1)) < 6


def test_a_take_is_exported_upright_on_its_floor(vcap, samples, sample_capture, tmp_path):
    for name in "a.bvh", "a.npz":
        assert (
            vcap("export", samples / "take", "--bank", samples / "bank", "--frames", "4:9", "-o", tmp_path / name)[0]
            == 0
        )
    y_up_from_world = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0]]) @ sample_capture.stage_from_world
    motion = read_bvh(tmp_path / "a.bvh")
    for read, tracked in (
        (motion.world_from_joints()[2, [motion.names.index(name) for name in NAMES], :3, 3], sample_capture.joints(6)),
        (np.load(tmp_path / "a.npz")["vertices"][2], sample_capture.mesh(6).vertices),
    ):
        assert np.abs(read - tracked @ y_up_from_world[:, :3].T - y_up_from_world[:, 3]).max() < 1e-4


def test_a_take_makes_a_textured_model_that_walks(vcap, samples, sample_capture, walk, tmp_path):
    assert vcap("shape", "train", samples / "take", "--bank", samples / "bank", "-o", tmp_path / "her")[0] == 0
    model = load_model(tmp_path / "her")
    heights = model.vertices(drive(model, walk))[..., 1]
    assert (len(model.faces) <= 40_000, decode_image(model.look.image).std() > 20) == (True, True)
    assert np.abs(heights.min(axis=1)).max() < 0.03
    assert heights.max() == pytest.approx(np.ptp(model.skin.rest[:, 1]) - 0.05, abs=0.05)


def test_a_takes_glb_is_as_tall_as_its_performer(vcap, samples, sample_capture, tmp_path):
    options = "--frames", "0:3", "--triangles", 2000, "--morphs", 0, "-o", tmp_path / "a.glb"
    assert vcap("export", samples / "take", "--bank", samples / "bank", *options)[0] == 0
    (mesh,) = read_glb(tmp_path / "a.glb").primitives
    height = np.ptp(sample_capture.performer.surface.vertices[:, 2])
    assert (len(mesh.faces) <= 2000, np.ptp(mesh.vertices[:, 1])) == (True, pytest.approx(height, abs=0.02))
