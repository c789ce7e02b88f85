"""What a .blend keeps, and how it finds its recordings again."""

import bpy
import numpy as np
import pytest

from vcap.engine.errors import VCapError
from vcap.vcap_addon.performer import attach_bank, sources_of
from vcap.vcap_addon.properties import FORMAT_VERSION


def save(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), **options)


def test_a_reopened_file_plans_the_same_shots(scene, add_take, add_camera, plan, tmp_path):
    add_take().location, scene.camera = (1, 2, 3), add_camera()
    before = plan().renders[0].views
    save(tmp_path / "shot.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    after = plan().renders[0].views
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
    attach_bank(performer, str(tmp_path / "first"), np.zeros((2, 2, 4), np.uint8))
    attach_bank(performer, str(tmp_path), np.zeros((2, 2, 4), np.uint8))
    assert list(bpy.data.images) == [performer.vcap.bank.vcap.coverage]
    assert [item.name for item in scene.objects if item.vcap.role == "BANK"] == ["Performer Bank"]
    assert sources_of(performer).bank == tmp_path
    with bpy.context.temp_override(selected_objects=[performer.vcap.bank]):
        bpy.ops.object.delete()
    assert sources_of(performer).bank is None


def test_a_performer_is_life_size_in_a_scene_measured_in_centimetres(scene, add_take):
    scene.unit_settings.scale_length = 0.01
    assert add_take().scale[:] == pytest.approx((100, 100, 100))
