"""Which pictures Render Shots asks for."""

import bpy
import pytest

from vcap.engine.errors import VCapError
from vcap.vcap_addon.shots import plan_shots


def paths(planned):
    return [picture.path for picture in planned.pictures]


def frames_of(planned):
    return [picture.views[0].frame for picture in planned.pictures]


def files(planned):
    return sorted(f"{path.parent.name}/{path.name}" for path in paths(planned))


def folders(planned):
    return {path.parent.name for path in paths(planned)}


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
    assert frames_of(plan(frames=frames)) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"in_frame": 10, "out_frame": 12}, [10, 10, 10, 11, 12, 12, 12, 12]),
        ({"in_frame": 10, "out_frame": 12, "ends": "LOOP"}, [11, 12, 10, 11, 12, 10, 11, 12]),
        ({"speed": 3, "start_frame": -2}, [3, 6, 9, 12, 15, 18, 21, 24]),
        ({"speed": -1, "out_frame": 3}, [3, 3, 3, 2, 1, 0, 0, 0]),
        ({"speed": 0.5, "in_frame": 29, "out_frame": 99, "ends": "LOOP"}, [30, 30, 29, 29, 30, 30, 29, 29]),
        ({"in_frame": 20, "out_frame": 5}, [5] * 8),
    ],
)
def test_in_and_out_points_speed_and_loops(scene, add_take, add_camera, plan, settings, expected):
    performer, scene.camera, scene.render.fps = add_take(), add_camera(), 30
    for name, value in settings.items():
        setattr(performer.vcap, name, value)
    assert frames_of(plan(frames=range(-1, 7))) == expected
    assert all(curve.driver.is_simple_expression for curve in performer.animation_data.drivers)


def test_keyframed_source_time_freezes_and_reverses(scene, add_take, add_camera, plan):
    performer, scene.camera = add_take(), add_camera()
    performer.vcap.timing = "KEYED"
    for frame, seconds in ((1, 0.5), (2, 0.5), (3, 0.1), (4, 9.0)):
        performer["vcap_source_time"] = seconds
        performer.keyframe_insert('["vcap_source_time"]', frame=frame)
    assert frames_of(plan(frames=range(1, 5))) == [15, 15, 3, 30]


def test_narrowing_the_scenes_range_does_not_move_the_take(scene, add_take, add_camera, plan):
    add_take()
    scene.camera, scene.render.fps, scene.frame_start = add_camera(), 30, 3
    assert frames_of(plan(frames=range(3, 4))) == [2]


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
    assert {path.resolve().parents[1] for path in paths(planned)} == {tmp_path / "out"}
    assert len({name.lower() for name in folders(planned)}) == len(names)
    assert {"_._x", "A_B", "a_b~2", "_NUL", "_con.001", "end_", "end", "é $(x)"} <= folders(planned)
    assert folders(plan(names="a:b")) == {"a_b~4"}


def test_several_performers_may_share_a_frame_or_take_turns(scene, add_take, add_camera, plan):
    scene.camera, first, second = add_camera(), add_take(name="Ann"), add_take(name="Bob")
    assert all(plan().pictures[0].views) and len(plan().cast) == 2
    for frame, showing in ((1, first), (2, second), (3, None)):
        for performer in (first, second):
            performer.hide_render = performer is not showing
            performer.keyframe_insert("hide_render", frame=frame)
    assert [[bool(view) for view in picture.views] for picture in plan().pictures] == [[1, 0], [0, 1], [0, 0]]


def test_a_performer_scaled_to_nothing_leaves_empty_frames(scene, add_take, add_camera, plan):
    scene.camera, add_take().scale = add_camera(), (0, 0, 0)
    assert [picture.views for picture in plan().pictures] == [[]] * 3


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
