"""The paper's method, and the user's own weights, in Blender."""

import os
import shutil
import subprocess

import bpy
import numpy as np
import OpenEXR
import pytest

from vcap.engine.errors import VCapError
from vcap.engine.messages import Preview
from vcap.vcap_addon.baking.job import find_due
from vcap.vcap_addon.client import ask
from vcap.vcap_addon.farm.external import recording_files
from vcap.vcap_addon.jobs import run
from vcap.vcap_addon.preview.feed import wanted_picture
from vcap.vcap_addon.shots import render_shots

REDDEN = """
import pathlib, sys
from vcap.engine.weights import load_blender, write_weights

load_blender().unet.head.bias.data[4] += float(sys.argv[2])
write_weights(pathlib.Path(sys.argv[1]), load_blender())
"""


def write_reddened(path, bias):
    """In the engine's Python, since this one may have no torch."""
    subprocess.run([os.environ["VCAP_PYTHON"], "-c", REDDEN, path, str(bias)], check=True)


def frames_due():
    return sum(len(each.frames) for each in run(find_due(bpy.context.scene, [10])))


def test_the_papers_method_renders_and_previews_without_tracking(scene, samples, add_camera, shoot, psnr, tmp_path):
    assert bpy.ops.vcap.import_take(filepath=str(samples / "take"), method="PAPER") == {"FINISHED"}
    assert bpy.ops.vcap.import_bank(filepath=str(samples / "bank")) == {"FINISHED"}
    performer, scene.camera = bpy.context.object, add_camera()
    assert performer.vcap.bank and performer.vcap.rig is None
    whole = shoot(1)
    assert whole[..., 3].mean() > 8
    assert psnr(run(ask(wanted_picture(bpy.context), Preview)).image.astype(float), whole) > 50

    run(render_shots(str(tmp_path), "ANIMATED", "Camera", 1, 1, "EXR"))
    passes = OpenEXR.File(str(tmp_path / "Camera/0001.exr"), separate_channels=True).channels()
    depth, normal = (np.median(passes[f"VCap.{name}"].pixels[whole[..., 3] > 200]) for name in ("Depth.Z", "Normal.Y"))
    assert depth == pytest.approx(3.9, abs=0.25) and normal < -0.6

    bpy.ops.vcap.edit_crop_box()
    performer.vcap.crop.location, performer.vcap.crop.scale = (0, 0, 2), (2, 2, 1)  # from the camera's height up
    cropped = shoot(1)
    assert np.array_equal(cropped[:58], whole[:58]) and whole[62:].any() and not cropped[62:].any()


def test_a_bake_carries_the_papers_picture(performer, shoot, f12, psnr):
    bpy.context.scene.frame_start = bpy.context.scene.frame_end = 10
    default = shoot(10)
    bpy.ops.vcap.bake()
    performer.vcap.method = "PAPER"
    assert frames_due() == 1
    bpy.ops.vcap.bake()
    baked = f12(10)
    assert frames_due() == 0 and psnr(baked, shoot(10)) > max(psnr(baked, default) + 3, 28)


def test_own_weights_change_shots_and_bakes_and_move_with_the_file(performer, shoot, tmp_path):
    bpy.context.scene.frame_start = bpy.context.scene.frame_end = 10
    shipped, path = shoot(10), tmp_path / "shot" / "hers.safetensors"
    write_reddened(path, 0)
    performer.vcap.weights = "//hers.safetensors"
    bpy.ops.vcap.bake()
    write_reddened(path, 2)  # a fifth of full red
    assert frames_due() == 1
    assert np.median((shoot(10) - shipped)[shipped[..., 3] > 250], axis=0) == pytest.approx([51, 0, 0, 0], abs=1.5)

    bpy.ops.vcap.bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "elsewhere.blend"))
    assert performer.vcap.weights.replace("\\", "/") == "//shot/hers.safetensors"
    assert path in [each.path for each in recording_files([performer])]
    shutil.move(path, tmp_path / "gone")
    assert frames_due() == 0
    with pytest.raises(VCapError, match="Cannot read the weights"):
        shoot(10)
