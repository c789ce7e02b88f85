"""The figures in docs/shape.md.

`--meshes` takes a person's mesh sequence, and needs `pip install py-dem-bones`. `--motions` takes a folder of BVH
files, which drive `--model`, whose Y is up; `--sheet` pictures them.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vcap.engine.camera import Camera, look_at
from vcap.engine.errors import VCapError
from vcap.engine.geometry.mesh import vertex_normals
from vcap.engine.geometry.raster import rasterize
from vcap.engine.geometry.skinning import Binding
from vcap.engine.motion.bvh import read_bvh, write_bvh
from vcap.engine.motion.humanoid import Humanoid, parts_of, understand
from vcap.engine.motion.motion import Motion
from vcap.engine.motion.retarget import limb_error
from vcap.engine.motion.roles import SIDES
from vcap.engine.motion.rotations import UP
from vcap.engine.shape.driving import drive
from vcap.engine.shape.mesh_files import read_meshes
from vcap.engine.shape.meshes import Meshes, decode_image
from vcap.engine.shape.model import ShapeModel
from vcap.engine.shape.model_file import load_model, model_path, save_model
from vcap.engine.shape.sequences import mean_error
from vcap.engine.shape.skeleton import fit_skeleton
from vcap.engine.shape.training import train

TILE, COLUMNS = (150, 230), 12


def dem_bones(model: ShapeModel, meshes: Meshes, motion: Motion) -> ShapeModel:
    """The model's rest mesh and bones, with four weights a vertex from Dem Bones and no corrections."""
    from py_dem_bones import DemBonesWrapper

    solver = DemBonesWrapper()
    solver.max_influences, solver.num_iterations = 4, 20
    solver.set_mesh_sequence(
        model.skin.rest, meshes.vertices, bone_count=len(motion.names), faces=meshes.faces.tolist()
    )
    solver.set_transformations(model.skin.posed_from_rest(motion))
    solver.native_solver.nTransIters, bones = 0, np.array(solver.native_solver.m)
    solver.compute()
    assert np.array_equal(solver.native_solver.m, bones), "the bones must stay as they were given"
    binding = Binding.strongest(np.asarray(solver.get_weights()).T)
    return replace(model, skin=replace(model.skin, binding=binding), corrections=None)


def measure_model(meshes: Meshes, folder: Path) -> None:
    began = time.perf_counter()
    write_bvh(folder / "own.bvh", fit_skeleton(meshes))
    print(f"Skeleton: {time.perf_counter() - began:.1f} s")
    motion, numbers = read_bvh(folder / "own.bvh"), np.arange(len(meshes))
    for split, held in ("every fifth", numbers % 5 == 4), ("last fifth", numbers >= 0.8 * len(meshes)):
        seen, began = (meshes[~held], motion[~held]), time.perf_counter()
        save_model(folder / "model", train(*seen))
        seconds, default = time.perf_counter() - began, load_model(folder / "model")
        print(f"Held out: {split}. Training: {seconds:.1f} s. Errors in mm, on training and on held-out frames:")
        for name, model in (
            ("default", default),
            ("its skinning alone", replace(default, corrections=None)),
            ("direct decoder", train(*seen, direct=True)),
            ("Dem Bones' weights", dem_bones(default, *seen)),
        ):
            print(f"  {name:20}{mean_error(model, *seen):7.2f}{mean_error(model, meshes[held], motion[held]):7.2f}")
    long, began = motion[np.tile(numbers, 10)], time.perf_counter()
    count = sum(1 for _ in default.frames(drive(default, long)))
    print(f"Generation: {count / (time.perf_counter() - began):.0f} frames a second")
    model, poses = (folder / "model").stat().st_size, 4 * len(motion) * 3 * (len(motion.names) + 1)
    raw, text = meshes.vertices.nbytes, (folder / "own.bvh").stat().st_size
    print(f"Bytes: meshes {raw}, model {model}, poses {poses} in float32 and {text} as BVH")
    print(
        f"Compression: {raw / (model + poses):.1f} with the model, {raw / poses:.0f} without ({raw / text:.0f} as BVH)"
    )


def sliding(source: Humanoid, result: Humanoid) -> np.ndarray:
    """In millimetres a second, how much faster the result's ankles move than the source's, where those are planted."""
    excess = []
    for side in SIDES:
        theirs, ours = (
            parts_of(body.motion.world_from_joints(), body.joints)[1][f"{side}Foot"] for body in (source, result)
        )
        speeds = [np.linalg.norm(np.diff(path, axis=0), axis=1) / source.motion.frame_time for path in (theirs, ours)]
        planted = speeds[0] < 0.1 * source.leg
        excess.append((speeds[1] - speeds[0] * result.leg / source.leg)[planted])
    return 1000 * np.abs(np.concatenate(excess))


def picture(model: ShapeModel, vertices: np.ndarray, facing: np.ndarray, label: str) -> Image.Image:
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2 * [1, 0, 1] + 1.05 * UP
    lens = np.array([[95, 0, TILE[0] / 2], [0, 95, TILE[1] / 2], [0, 0, 1]])
    camera = Camera(*TILE, lens, look_at(middle + 5 * facing, middle, UP), orthographic=True).window(0, 0, *TILE, 2)
    raster = rasterize(vertices, model.faces, camera)
    light = raster.interpolate(vertex_normals(vertices, model.faces), model.faces) @ (0.8 * facing + 0.6 * UP)
    colors = np.full((*light.shape, 3), 200)
    if model.look.image.size:
        image, uvs = decode_image(model.look.image), raster.interpolate(model.look.uvs, model.look.uv_faces)
        colors = image[
            ((1 - uvs[..., 1]) * (len(image) - 1)).astype(int), (uvs[..., 0] * (image.shape[1] - 1)).astype(int)
        ]
    shaded = np.where(raster.face[..., None] >= 0, colors * (0.6 + 0.6 * light[..., None].clip(0)), 255)
    tile = Image.fromarray(shaded.clip(0, 255).astype(np.uint8)).reduce(2)
    floor = TILE[1] / 2 + 95 * middle[1]
    ImageDraw.Draw(tile).line([0, floor, TILE[0], floor], "silver")
    ImageDraw.Draw(tile).text((3, 2), label[:24], "black")
    return tile


def measure_motions(model: ShapeModel, folder: Path, sheet: Path | None) -> None:
    errors, slides, tiles, frames, seconds = {}, [], [], 0, 0.0
    for path in sorted(folder.rglob("*.bvh")):
        began = time.perf_counter()
        try:
            clip = drive(model, motion := read_bvh(path), path.name)
        except VCapError as error:
            print(error)
            continue
        seconds, frames = seconds + time.perf_counter() - began, frames + len(clip)
        source, result = understand(motion, path), understand(clip.motion, path, up=model.up)
        errors[path.name] = limb_error(source, result)
        slides.append(sliding(source, result))
        moment = clip[len(clip) * 2 // 5 :][:1]
        across = moment.motion.parent_from_joints()[0, 0, :, 0]
        turn = np.arctan2(-across[2], across[0]) + 0.6
        tiles.append(picture(model, model.vertices(moment)[0], np.array([np.sin(turn), 0, np.cos(turn)]), path.stem))
    worst = max(errors, key=errors.__getitem__)
    print(
        f"Limbs of {len(errors)} files: {np.mean([*errors.values()]):.1f} degrees, and {errors[worst]:.1f} in {worst}"
    )
    print(f"Planted ankles: {np.concatenate(slides).mean():.1f} mm a second from the source's speed")
    print(f"Reading, retargeting and encoding: {frames / seconds:.0f} frames a second")
    if sheet:
        whole = Image.new("RGB", (COLUMNS * TILE[0], -(-len(tiles) // COLUMNS) * TILE[1]), "white")
        for index, tile in enumerate(tiles):
            whole.paste(tile, (index % COLUMNS * TILE[0], index // COLUMNS * TILE[1]))
        whole.save(sheet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", type=Path)
    parser.add_argument("--motions", type=Path)
    parser.add_argument("--model", type=Path, default=Path("body"))
    parser.add_argument("--sheet", type=Path)
    options = parser.parse_args()
    if options.meshes:
        with tempfile.TemporaryDirectory() as folder:
            measure_model(read_meshes(options.meshes), Path(folder))
    if options.motions:
        measure_motions(load_model(model_path(options.model)), options.motions, options.sheet)


if __name__ == "__main__":
    main()
