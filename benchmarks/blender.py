"""The quality of a bake, on the sample: `python benchmarks/blender.py SCORE_PY OUT`.

It bakes a scene, moves its folder, renders it in a Blender with factory settings and no add-on, and compares that
with Render Shots by the `compare` function of the script given. That Blender is VCAP_BLENDER, or else the bpy module.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import cv2
import numpy as np

import vcap

FRAMES = range(1, 46, 19)
NATIVE = """
import bpy
bpy.ops.wm.open_mainfile(filepath={blend!r}, use_scripts=False)
scene = bpy.context.scene
eevee = "BLENDER_EEVEE_NEXT" if bpy.app.version < (5, 0) else "BLENDER_EEVEE"
scene.render.engine, scene.render.filepath = "CYCLES" if {engine!r} == "Cycles" else eevee, "//{name}/"
scene.cycles.use_denoising = bpy.app.build_options.cycles and __import__("_cycles").with_openimagedenoise
bpy.ops.render.render(animation=True)
"""


def load_sample(folder: Path) -> bpy.types.Scene:
    os.environ.setdefault("VCAP_PYTHON", sys.executable)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    vcap.register()
    bpy.ops.vcap.load_sample()
    folder.mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    return bpy.context.scene


def quality(scorer: Path, out: Path) -> list[str]:
    compare, scene, lines = runpy.run_path(str(scorer))["compare"], load_sample(out / "scene"), []
    scene.frame_end, scene.frame_step, scene.render.film_transparent = FRAMES[-1], FRAMES.step, True
    scene.cycles.samples, scene.eevee.taa_render_samples, bpy.data.objects["Floor"].hide_render = 16, 16, True
    bpy.ops.vcap.render_shots(directory=str(out / "shots"))
    for view in ("Standard", "AgX", "Filmic"):
        scene.view_settings.view_transform = view
        bpy.ops.vcap.bake()
        bpy.ops.wm.save_mainfile()
        moved = (out / "scene").rename(out / "moved")
        for engine in ("Cycles", "EEVEE"):
            script = NATIVE.format(blend=str(moved / "shot.blend"), engine=engine, name=(name := f"{engine}-{view}"))
            program = (
                [os.environ["VCAP_BLENDER"], "-b", "--factory-startup", "--python-expr"]
                if "VCAP_BLENDER" in os.environ
                else [sys.executable, "-c"]
            )
            subprocess.run([*program, script], check=True, capture_output=True)
            folders = Path(shutil.move(moved / name, out)), out / "shots" / "Camera"
            scores = [
                compare(*(cv2.imread(str(folder / f"{frame:04d}.png"), -1) for folder in folders)) for frame in FRAMES
            ]
            lines.append(
                f"{name:16}"
                + "".join(f"  {key} {np.mean([each[key] for each in scores]):.2f}" for key in ("psnr", "detail"))
            )
        moved.rename(out / "scene")
    return lines


if __name__ == "__main__":
    print(*quality(*(Path(argument).absolute() for argument in sys.argv[1:])), sep="\n")
