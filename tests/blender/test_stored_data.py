"""What a .blend keeps, and how it finds its recordings again."""

from pathlib import Path

import bpy
import numpy as np
import pytest

from vcap.engine.errors import VCapError
from vcap.vcap_addon.bank import attach_bank
from vcap.vcap_addon.performer import FORMAT_VERSION, sources_of


def save(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), **options)


def test_a_reopened_file_plans_the_same_shots(scene, add_take, add_camera, plan, tmp_path):
    add_take().location, scene.camera = (1, 2, 3), add_camera()
    before = [picture.views[0] for picture in plan().pictures]
    save(tmp_path / "shot.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    after = [picture.views[0] for picture in plan().pictures]
    assert [view.frame for view in after] == [view.frame for view in before]
    np.testing.assert_array_equal(after[0].camera.world_from_camera, before[0].camera.world_from_camera)


def test_a_relative_path_follows_the_moved_folder(add_take, tmp_path):
    (tmp_path / "old" / "take").mkdir(parents=True)
    add_take().vcap.source = "//take"
    save(tmp_path / "old" / "shot.blend")
    (tmp_path / "old").rename(tmp_path / "new")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "new" / "shot.blend"))
    assert sources_of(bpy.data.objects["Performer"]).take == tmp_path / "new" / "take"


@pytest.mark.parametrize("copy", [False, True])
def test_saving_elsewhere_keeps_a_relative_path_pointing_at_the_recording(add_take, tmp_path, copy):
    performer = add_take()
    save(tmp_path / "shot.blend")
    performer.vcap.source = "//take"
    save(tmp_path / "a" / "b" / "shot.blend", copy=copy)
    assert sources_of(performer).take == tmp_path / "take"
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a" / "b" / "shot.blend"))
    assert bpy.data.objects["Performer"].vcap.source == "//../../take"


def test_a_linked_performer_finds_its_recording_beside_its_library(add_take, tmp_path):
    add_take().vcap.source = "//take"
    save(tmp_path / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Performer"]
    assert sources_of(linked.objects[0]).take == tmp_path / "take"


def test_a_missing_recording_is_named(add_take, tmp_path):
    performer = add_take()
    (tmp_path / "take").rmdir()
    with pytest.raises(VCapError, match=r"recording of 'Performer' is missing: .*take"):
        sources_of(performer)


def test_a_file_from_a_newer_version_is_refused(add_take):
    performer = add_take()
    performer.vcap.version = FORMAT_VERSION + 1
    with pytest.raises(VCapError, match="newer VCap"):
        sources_of(performer)


def test_a_bank_is_replaced_by_the_next_and_detached_by_deleting_it(scene, add_take, tmp_path):
    performer = add_take()
    attach_bank(performer, str(tmp_path / "first"))
    attach_bank(performer, str(tmp_path))
    assert [item.name for item in scene.objects if item.vcap.role == "BANK"] == ["Performer Bank"]
    assert sources_of(performer).bank == tmp_path
    with bpy.context.temp_override(selected_objects=[performer.vcap.bank]):
        bpy.ops.object.delete()
    assert sources_of(performer).bank is None


def test_a_performer_is_life_size_in_a_scene_measured_in_centimetres(scene, add_take):
    scene.unit_settings.scale_length = 0.01
    assert add_take().scale[:] == pytest.approx((100, 100, 100))


def test_a_moved_take_is_relinked_and_its_bank_with_it(add_take, tmp_path):
    performer = add_take()
    attach_bank(performer, str(tmp_path / "bank"))
    (tmp_path / "take").rmdir()
    for name in ("take", "bank"):
        (tmp_path / "moved é" / name).mkdir(parents=True)
    (inside := tmp_path / "moved é" / "take" / "intrinsic.json").touch()
    assert bpy.ops.vcap.relink(filepath=str(inside)) == {"FINISHED"}
    assert (sources_of(performer).take, sources_of(performer).bank) == (inside.parent, tmp_path / "moved é" / "bank")


def test_a_file_of_format_1_opens_whole(scene, plan):
    """Saved by 0.1.0 at 15 frames a second: a take from frame 11, with a bank and a sensor that moves 3 cm a frame."""
    path = Path(__file__).with_name("format-1.blend")
    bpy.ops.wm.open_mainfile(filepath=str(path))
    performer = bpy.data.objects["Performer"]
    assert (performer.vcap.version, performer.vcap.bank.type) == (FORMAT_VERSION, "MESH")
    assert (sources_of(performer).take, sources_of(performer).bank) == (path.parent, path.parents[1])
    performer.vcap.start_frame += 1
    views = [picture.views[0] for picture in plan(names="Performer Sensor", frames=range(12, 16)).pictures]
    assert [view.frame for view in views] == [0, 2, 4, 6]
    np.testing.assert_allclose([view.camera.position[0] for view in views], [0, 0.06, 0.12, 0.18], atol=1e-4)
    np.testing.assert_allclose([view.camera.K[0, 0] for view in views], [1800, 1872, 1944, 2016], atol=0.01)
