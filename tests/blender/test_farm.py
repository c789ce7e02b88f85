"""`-c vcap check` and `pack`, chunks, and cameras' folders."""

import os
import shutil
from pathlib import Path

import bpy
import cv2
import numpy as np
import pytest

from vcap.engine.exporting.pc2 import write_pc2
from vcap.vcap_addon import command
from vcap.vcap_addon.baking.place import own_folder
from vcap.vcap_addon.resting import resting
from vcap.vcap_addon.sources import stored_path


@pytest.fixture
def run(capsys):
    """The command's error, or nothing. `run.out` is the rest of what it printed."""

    def execute(*arguments):
        capsys.readouterr()
        status = command.execute(list(map(str, arguments)))
        execute.out, error = capsys.readouterr()
        assert status == bool(error)
        return error

    return execute


@pytest.fixture
def baked(performer, samples, run, tmp_path):
    """Three frames are baked and saved, from a copy of the take."""
    performer.vcap.source = str(shutil.copytree(samples / "take", tmp_path / "footage é" / "take"))
    bpy.context.scene.frame_end = 3
    assert not run("bake")
    return performer


def reopen():
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)


def add_image(path, source="FILE"):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.full((2, 2, 3), len(str(path)), np.uint8))
    image = bpy.data.images.load(str(path))
    image.source = source
    bpy.data.materials["Floor"].node_tree.nodes.new("ShaderNodeTexImage").image = image
    return image


def test_an_unbaked_scene_passes_only_where_the_engine_can_draw_it(performer, run, monkeypatch):
    assert not run("check") and "is not baked" in run.out and "frames 1 to 45" in run.out
    assert "'Performer' is not baked" in run("check", "--baked")
    monkeypatch.delenv("VCAP_PYTHON")
    assert "engine is not set up" in run("check") and "engine is not set up" in run("check", "--shots")


def test_check_fails_on_a_short_stale_or_unsaved_bake(baked, run):
    scene = bpy.context.scene
    assert not run("check") and not run("check", "--baked")
    assert "lacks frames 4-6" in run("check", "-e", 6) and not run("check", "-e", 6, "--chunk", "1/2")
    scene.render.use_motion_blur = True
    assert "lacks frames 0, 4" in run("check")
    scene.render.use_motion_blur, scene.view_settings.view_transform = False, "AgX"
    assert "the view transform has changed" in run("check")
    for frame, shift in ((1, 0), (2, 0.1), (3, 0)):
        scene.camera.data.shift_x = shift
        scene.camera.data.keyframe_insert("shift_x", frame=frame)
    assert "stale on frame 2:" in run("check") and not run("check", "--shots")
    bpy.ops.vcap.bake(end_frame=4)
    reopen()
    assert "stale on frame 2:" in run("check") and "newer than the saved file" in run("check", "-s", 4, "-e", 4)


def test_check_fails_on_each_damaged_file_of_a_bake_and_baking_mends_it(baked, run):
    folder = own_folder(baked)
    whole = {file: file.read_bytes() for file in folder.iterdir() if file.stat().st_size}
    assert len(whole) == 11
    for file, data in whole.items():
        for damage in (Path.unlink, lambda file, data=data: file.write_bytes(data[:-30])):
            damage(file)
            assert "The bake of 'Performer'" in run("check", "--baked"), file.name
            file.write_bytes(data)
    os.truncate(folder / "color_0002.png", 2000)
    assert "lacks frame 2." in run("check")
    assert not run("bake") and "Baked 1 frame" in run.out
    assert {file: file.read_bytes() for file in whole} == whole


def test_check_fails_on_a_recording_that_is_missing_cut_or_changed(baked, run):
    take = stored_path(baked)
    first, second = take / "color/000001.jpg", take / "color/000040.jpg"
    data = first.read_bytes(), second.read_bytes()
    first.write_bytes(data[1]), second.write_bytes(data[0])  # the folder keeps its size
    assert "stale on frames 1-3" in run("check")
    reopen()
    for file in take.glob("*/000044.*"):
        file.unlink()
    assert "has 44 frames, but had 45" in run("check", "--shots")
    shutil.rmtree(take)
    assert f"needs {take}, which is missing" in run("check") and not run("check", "--baked")


def test_check_fails_on_the_sets_own_files_and_on_the_compositors_shots(performer, run, tmp_path):
    bpy.context.scene.frame_end = 2
    add_image(wood := tmp_path / "wood.png")
    bpy.data.images.load(str(shutil.copy(wood, tmp_path / "unused.png")))
    bpy.ops.vcap.render_shots(directory=str(tmp_path / "shots"), composite=True)
    assert not run("check")
    for file in (wood, tmp_path / "unused.png", tmp_path / "shots/Cut/0002.exr"):
        file.unlink()
    error = run("check")
    assert f"needs {wood}" in error and "lack frame 2." in error and "unused" not in error


def test_a_packed_scene_renders_after_it_is_copied_and_its_sources_are_gone(baked, run, f12, tmp_path, monkeypatch):
    things, original = tmp_path / "things", Path(bpy.data.filepath)
    add_image(things / "a/wood.png"), add_image(things / "b/wood.png"), add_image(things / "fire_01.png", "SEQUENCE")
    (
        shutil.copy(things / "fire_01.png", things / "fire_02.png"),
        shutil.copy(things / "fire_01.png", things / "other.png"),
    )
    write_pc2(things / "floor.pc2", [np.array([each.co for each in bpy.data.meshes["Floor"].vertices])])
    cache = bpy.data.objects["Floor"].modifiers.new("Cache", "MESH_CACHE")
    cache.cache_format, cache.filepath = "PC2", str(things / "floor.pc2")
    bpy.data.libraries.write(str(things / "props.blend"), {bpy.data.objects["Sun"]})
    with bpy.data.libraries.load(str(things / "props.blend"), link=True) as (_, linked):
        linked.objects = ["Sun"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    picture = f12(2)
    assert not run("render", "-o", tmp_path / "shots")
    bpy.ops.wm.save_mainfile()
    saved = original.read_bytes()
    assert "already exists" in run("pack", "-o", things)
    assert not run("pack", "-o", tmp_path / "packed") and "Note" not in run.out and original.read_bytes() == saved

    moved = shutil.copytree(tmp_path / "packed", tmp_path / "far" / "away", copy_function=shutil.copyfile)
    for folder in (things, original.parent, tmp_path / "packed", tmp_path / "footage é"):
        shutil.rmtree(folder)
    assert sorted(path.name for path in moved.iterdir()) == ["cache", "files", "shot.blend", "shot_vcap"]
    assert [len(list(moved.rglob(name))) for name in ("wood.png", "fire_*", "other.png")] == [2, 2, 0]
    monkeypatch.setenv("VCAP_CACHE", str(moved / "cache"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "shot.blend"))
    assert all(Path(path).resolve().is_relative_to(moved) for path in bpy.utils.blend_paths(absolute=True))
    assert not run("check") and np.array_equal(f12(2), picture)
    assert not run("render", "-o", tmp_path / "shots") and "3 more were up to date" in run.out
    assert "Finding" not in run.out


def test_a_pack_that_fails_leaves_no_folder(performer, run, tmp_path):
    add_image(tmp_path / "wood.png")
    (tmp_path / "wood.png").unlink()
    assert "wood.png, which is missing" in run("pack", "-o", tmp_path / "packed")
    assert not (tmp_path / "packed").exists()


def test_chunks_of_oddly_named_cameras_stay_inside_the_folder(performer, add_camera, run, tmp_path):
    scene, out = bpy.context.scene, tmp_path / "deep" / "out"
    scene.frame_end, scene.frame_step, scene.render.resolution_percentage = 6, 2, 20
    names = "../x", "..\\x", "a:b", "a_b", "A_B", "..", "/tmp", "CON"
    for index, name in enumerate(names):
        add_camera(name, keyed=True).data.lens = 30 + index
    assert not run("render", "--chunk", "2/2", "-o", out) and not run("render", "--chunk", "1/2", "-o", out)
    assert list(out.parent.iterdir()) == [out] and len({path.name.lower() for path in out.iterdir()}) == len(names) + 1
    assert all({file.stem for file in folder.iterdir()} == {"0001", "0003", "0005"} for folder in out.iterdir())
    assert not run("render", "-o", out) and "Wrote 0 images" in run.out
    assert "video cannot be written in chunks" in run("render", "--chunk", "1/2", "--format", "mp4", "-o", out)


def test_the_add_on_shows_the_caches_size_and_clears_it(scene, run, tmp_path, monkeypatch):
    monkeypatch.setenv("VCAP_CACHE", str(tmp_path))
    (entry := tmp_path / "tracks" / ("0" * 24)).mkdir(parents=True)
    (entry / "states.npy").write_bytes(bytes(3_000_000)), entry.with_suffix(".lock").touch()
    assert not run("cache") and "3 MB in 1 entry" in run.out
    assert bpy.ops.vcap.clear_cache() == {"FINISHED"} and not entry.exists()


def test_meshes_rest_while_cameras_are_read_unless_a_camera_rides_on_one(performer, plan, posed):
    before, camera = posed(performer, 20), bpy.context.scene.camera
    with resting([performer]):
        assert np.abs(posed(performer, 20) - before).max() > 0.1
    np.testing.assert_array_equal(posed(performer, 20), before)
    camera.parent, camera.parent_type, camera.parent_vertices[0] = performer, "VERTEX", 100
    first, last = (picture.views[0].camera.position for picture in plan(names=camera.name, frames=[1, 20]).pictures)
    moved = np.linalg.norm(posed(performer, 20)[100] - posed(performer, 1)[100])
    assert moved > 0.01 and np.linalg.norm(last - first) == pytest.approx(moved, abs=1e-4)
