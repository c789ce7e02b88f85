"""A performer behaves like any other object, and the add-on like any other add-on."""

import bpy
import numpy as np
import pytest

import vcap
from vcap.vcap_addon import client


def select(*items):
    for item in bpy.context.scene.objects:
        item.select_set(item in items)


@pytest.mark.parametrize("how", ["alone", "with its parts", "linked", "from a script"])
def test_a_duplicate_has_its_own_place_time_and_parts(performer, posed, how):
    bpy.ops.vcap.bake(end_frame=1)
    early, late = posed(performer, 5), posed(performer, 15)
    select(performer, *(performer.children if how == "with its parts" else ()))
    if how == "from a script":
        bpy.context.scene.collection.objects.link(twin := performer.copy())
    else:
        bpy.ops.object.duplicate(linked=how == "linked")
        twin = bpy.context.object
    bpy.context.view_layer.update()
    twin.location.x, twin.vcap.start_frame = 2, 11
    np.testing.assert_allclose(posed(twin, 15), early + np.array([2, 0, 0]), atol=1e-4)
    np.testing.assert_allclose(posed(performer), late, atol=1e-4)
    assert twin.vcap.rig.parent == twin.vcap.sensor.parent == twin and twin.vcap.bake_name != performer.vcap.bake_name
    assert twin.vcap.shell is None and performer.vcap.shell.parent == performer


def test_deleting_a_performer_takes_its_armature_and_bake_along(performer, f12):
    f12(1)
    select(performer)
    bpy.ops.object.delete()
    assert {item.vcap.role for item in bpy.context.scene.objects} == {"NONE", "SENSOR", "BANK"}
    assert not f12(1)[..., 3].any()


def test_a_deleted_armature_is_rebuilt(performer, posed):
    before = posed(performer, 7)
    select(performer.vcap.rig)
    bpy.ops.object.delete()
    bpy.ops.vcap.track()
    np.testing.assert_allclose(posed(performer, 7), before, atol=1e-4)


def test_an_appended_performer_plays_and_renders(performer, posed, f12, psnr, tmp_path):
    before, picture = posed(performer, 7), f12(7)
    bpy.ops.wm.save_mainfile()
    select(performer, performer.vcap.sensor, performer.vcap.bank)
    bpy.ops.object.delete()
    bpy.ops.outliner.orphans_purge()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    bpy.ops.wm.append(directory=str(tmp_path / "shot" / "shot.blend" / "Object"), filename="Performer")
    np.testing.assert_allclose(posed(bpy.data.objects["Performer"], 7), before, atol=1e-4)
    assert psnr(f12(7), picture) > 50


def test_undo_and_redo(performer, posed):
    before = posed(performer, 7)
    bpy.ops.ed.undo_push()
    performer.vcap.speed = 2
    faster = posed(performer)
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    np.testing.assert_allclose(posed(bpy.data.objects["Performer"], 7), before, atol=1e-4)
    bpy.ops.ed.redo()
    np.testing.assert_allclose(posed(bpy.data.objects["Performer"], 7), faster, atol=1e-4)


def test_with_the_add_on_disabled_the_mesh_plays_and_nothing_is_left_running(performer, posed, shoot):
    before, handlers = posed(performer, 7), bpy.app.handlers
    shoot(1)
    worker = client._idle[0][0]._process
    posed(performer, 1)
    vcap.unregister()
    np.testing.assert_allclose(posed(performer, 7), before, atol=1e-4)
    lists = [each for name in dir(handlers) if isinstance(each := getattr(handlers, name), list)]
    assert not [each for some in lists for each in some if "vcap" in each.__module__] and worker.poll() is not None
    vcap.register()
    assert performer.vcap.rig


def test_an_engine_that_was_killed_is_replaced(performer, shoot):
    before = shoot(1)
    client._idle[0][0]._process.kill()
    client._idle[0][0]._process.wait()
    np.testing.assert_array_equal(shoot(1), before)


def test_every_property_has_a_tooltip_and_every_quantity_a_unit(scene):
    groups = [kind.bl_rna.properties["vcap"].fixed_type for kind in (bpy.types.Object, bpy.types.Scene)]
    groups.append(groups[0].properties["views"].fixed_type)
    operators = [getattr(bpy.ops.vcap, name).get_rna_type() for name in dir(bpy.ops.vcap)]
    assert all(operator.description for operator in operators)
    for each in (each for group in groups + operators for each in group.properties):
        if each.identifier not in ("rna_type", "name"):
            assert each.description and all(item.description for item in getattr(each, "enum_items", ())), (
                each.identifier
            )
            if each.type == "FLOAT" and each.unit == "NONE" and each.subtype == "NONE":
                words = (
                    "stops",
                    "kelvins",
                    "seconds",
                    "a second",
                    "matrix",
                    "factor",
                    "share",
                    "pixels",
                    "metres",
                    "degrees",
                )
                assert any(word in each.description.lower() for word in words), each.identifier
