"""Which pictures Render Shots asks for."""

import bpy
import pytest

from vcap.engine.errors import VCapError
from vcap.vcap_addon.planning import plan_shots


def files(planned):
    return sorted(f"{path.parent.name}/{path.name}" for path in planned.paths)


def folders(planned):
    return {path.parent.name for path in planned.paths}


def test_every_way_of_animating_a_camera_counts(scene, add_take, add_camera, add_object, plan):
    sensor = add_take().children[0]
    sensor.keyframe_insert("location")
    mover, still = add_object("Mover"), add_object("Still")
    mover.keyframe_insert("location")
    add_camera("keyed", keyed=True)
    add_camera("zoom").data.keyframe_insert("lens")
    add_camera("driven").driver_add("location", 0).driver.expression = "frame"
    add_camera("grandchild").parent = add_object("Middle", parent=mover)
    add_camera("tracking").constraints.new("TRACK_TO").target = mover
    rail = add_object("Rail", bpy.data.curves.new("Rail", "CURVE"))
    rail.data.keyframe_insert("eval_time")
    add_camera("dolly").constraints.new("FOLLOW_PATH").target = rail
    strips = add_camera("strips", keyed=True).animation_data
    strips.nla_tracks.new().strips.new("Strip", 1, strips.action)
    strips.action = None

    scene.camera = add_camera("still")
    add_camera("staring").constraints.new("TRACK_TO").target = still
    add_camera("cleared", keyed=True).keyframe_delete("location", frame=1)
    muted = add_camera("muted").constraints.new("TRACK_TO")
    muted.target, muted.enabled = mover, False
    assert folders(plan()) == {"keyed", "zoom", "driven", "grandchild", "tracking", "dolly", "strips"}


def test_with_no_animated_camera_the_scenes_camera_renders(scene, add_take, add_camera, plan):
    add_take()
    add_camera("Other")
    with pytest.raises(VCapError, match="no active camera"):
        plan()
    scene.camera = add_camera("Main")
    assert files(plan()) == ["Main/0001.png", "Main/0002.png", "Main/0003.png"]


def test_cameras_are_chosen_by_name_or_selection(add_take, add_camera, plan):
    add_take()
    cameras = [add_camera(name) for name in ("A", "B", "wide, low")]
    assert folders(plan(names="A,B,A")) == {"A", "B"}
    assert folders(plan(names="wide, low")) == {"wide, low"}
    assert folders(plan(names='A,"wide, low"')) == {"A", "wide, low"}
    with pytest.raises(VCapError, match=r"no camera named 'C'.*A, B"):
        plan(names="A,C")
    with pytest.raises(VCapError, match="No camera is selected"):
        plan("SELECTED")
    cameras[1].select_set(True)
    assert folders(plan("SELECTED")) == {"B"}


def test_markers_cut_between_cameras(scene, add_take, add_camera, plan):
    add_take()
    with pytest.raises(VCapError, match="No timeline marker has a camera"):
        plan("MARKERS")
    for name, frame in (("A", 2), ("B", 4)):
        scene.timeline_markers.new(name, frame=frame).camera = add_camera(name)
    scene.camera = add_camera("C", keyed=True)
    assert files(plan("MARKERS", frames=range(1, 5))) == ["A/0001.png", "A/0002.png", "A/0003.png", "B/0004.png"]
    assert scene.camera.name == "C"


@pytest.mark.parametrize(
    ("fps", "base", "frames", "expected"),
    [
        (30, 1, [101, 102, 131], [0, 1, 30]),
        (24, 1, [101, 102, 103, 104, 105, 125], [0, 1, 2, 4, 5, 30]),
        (30, 2, [102, 111], [2, 20]),
        (60, 1, [102, 103, 104, 105], [0, 1, 1, 2]),
        (24, 1, [1, 100, 126, 500], [0, 0, 30, 30]),
    ],
)
def test_time_maps_by_seconds_and_holds_outside_the_take(
    scene, add_take, add_camera, plan, fps, base, frames, expected
):
    scene.frame_end, scene.frame_start = 200, 101
    add_take()
    scene.camera, scene.render.fps, scene.render.fps_base = add_camera(), fps, base
    assert [view.frame for view in plan(frames=frames).renders[0].views] == expected


def test_narrowing_the_scenes_range_does_not_move_the_take(scene, add_take, add_camera, plan):
    add_take()
    scene.camera, scene.render.fps, scene.frame_start = add_camera(), 30, 3
    assert plan(frames=range(3, 4)).renders[0].views[0].frame == 2


@pytest.mark.parametrize("ending", ["finished", "cancelled", "failed"])
def test_the_scene_is_left_as_it_was(scene, add_take, add_camera, plan, tmp_path, ending):
    add_take()
    camera = add_camera(keyed=True)
    scene.frame_set(17, subframe=0.5)
    before = set(bpy.data.objects)
    if ending == "finished":
        plan()
    elif ending == "cancelled":
        job = plan_shots(bpy.context, [camera], range(1, 4), tmp_path)
        next(job), next(job), job.close()
    else:
        camera.scale.x = 0
        with pytest.raises(VCapError, match="scale of zero"):
            plan()
    assert (scene.frame_current, scene.frame_subframe, set(bpy.data.objects)) == (17, 0.5, before)


def test_awkward_camera_names_get_their_own_folders_inside_the_output(add_take, add_camera, plan, tmp_path):
    add_take()
    names = ["../x", "..", ".", "/etc", "a:b", "a_b", "a\\b", "A_B", "a_b~2", "NUL", "con.001", "end.", "end", "é $(x)"]
    for name in names:
        add_camera(name, keyed=True)
    planned = plan()
    assert {path.resolve().parents[1] for path in planned.paths} == {tmp_path / "out"}
    assert len({name.lower() for name in folders(planned)}) == len(names)
    assert {"_._x", "A_B", "a_b~2", "_NUL", "_con.001", "end_", "end", "é $(x)"} <= folders(planned)
    assert folders(plan(names="a:b")) == {"a_b~4"}


def test_several_performers_are_refused_unless_they_take_turns(scene, add_take, add_camera, plan):
    scene.camera, first, second = add_camera(), add_take(name="Ann"), add_take(name="Bob")
    with pytest.raises(VCapError, match="Several performers show on frame 1: 'Ann', 'Bob'"):
        plan()
    for frame, showing in ((1, first), (2, second), (3, None)):
        for performer in (first, second):
            performer.hide_render = performer is not showing
            performer.keyframe_insert("hide_render", frame=frame)
    planned = plan()
    assert [[view.path.stem for view in render.views] for render in planned.renders] == [["0001"], ["0002"]]
    assert [path.stem for path in planned.clear.paths] == ["0003"]


def test_a_performer_scaled_to_nothing_leaves_empty_frames(scene, add_take, add_camera, plan):
    scene.camera, add_take().scale = add_camera(), (0, 0, 0)
    assert len(plan().clear.paths) == 3


def test_a_scene_with_no_performer_to_render_says_so(scene, add_take, add_camera, add_object, plan):
    scene.camera = add_camera()
    with pytest.raises(VCapError, match="no performer"):
        plan()
    add_take().hide_render = True
    with pytest.raises(VCapError, match="disabled in renders"):
        plan()


def test_an_instanced_performer_is_refused_and_not_dropped(scene, add_take, add_camera, add_object, plan):
    scene.camera, cast = add_camera(), bpy.data.collections.new("Cast")
    cast.objects.link(add_take())
    add_object("Twin", instance_type="COLLECTION", instance_collection=cast)
    with pytest.raises(VCapError, match="'Twin' is an instance"):
        plan()
