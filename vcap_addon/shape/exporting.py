"""Figures and BVH files as files of other formats: Alembic and USD through Blender, the rest through the engine."""

import tempfile
from dataclasses import replace
from pathlib import Path

import bpy

from ...engine.errors import VCapError
from ...engine.files import atomic
from ...engine.shape import messages
from ..client import ask
from ..folders import folder_names
from ..jobs import Job, Outcome, Status
from ..native.meshes import play_cache
from .caches import cache_of
from .figures import performance_of
from .models import add_model, model_data

FORMATS = {
    "abc": ("Alembic", "The moving meshes, with UVs"),
    "usdc": ("USD", "The moving meshes, with UVs and their texture"),
    "glb": ("glTF Binary", "One skinned, textured character for game engines, with a clip for each motion"),
    "pc2": ("Point Cache 2", "The vertices' positions, beside an OBJ of the mesh"),
    "obj": ("OBJ Sequence", "A folder with a textured mesh for each frame"),
    "ply": ("PLY Sequence", "A folder with a binary mesh for each frame"),
    "npz": ("NumPy Arrays", "All the frames' vertices, and the faces"),
    "bvh": ("BVH", "The motion on the model's own skeleton"),
}
THROUGH_BLENDER = {".abc": "alembic", ".usd": "usd", ".usda": "usd", ".usdc": "usd"}  # suffix: build option


def export_figures(figures: list[bpy.types.Object], path: Path, triangles: int, morphs: int) -> Job:
    """A GLB gets a clip of each, Alembic and USD get them as they stand in the scene, and the rest a file each."""
    if path.suffix.lower() in THROUGH_BLENDER:
        if missing := [figure.name for figure in figures if not cache_of(figure)]:
            raise VCapError(f"The cache of '{missing[0]}' is missing. Press Regenerate first.")
        yield Status(f"Writing {path.name}", holds_scene=True)
        _write_scene(path, figures)
        return Outcome(f"Wrote {path}")
    if len({figure.data for figure in figures}) > 1:
        raise VCapError("These figures have different models. Export those of one model at a time.")
    performances, paths = [], [path]
    for figure in figures:
        performances.append((yield from performance_of(figure))[0])
    if len(figures) > 1 and path.suffix.lower() != ".glb":
        paths = [path.with_name(f"{path.stem}_{name}{path.suffix}") for name in folder_names([f.name for f in figures])]
    request = messages.ExportRequest(model_data(figures[0].data), performances, paths, triangles or None, morphs)
    exported = yield from ask(request, messages.Exported)
    return _outcome(exported.paths, exported.problems)


def convert_files(
    model_path: Path | None,
    files: dict[str, Path],
    folder: Path,
    suffix: str,
    how: messages.Performance,
    triangles: int | None,
    morphs: int,
) -> Job:
    """Each motion, played `how`, to a file of its name in the folder; or all to one GLB."""
    _check_exporter(Path(f"a{suffix}"))
    model = yield from ask(messages.ModelRequest(model_path, triangles), messages.Model)
    performances = [replace(how, name=name, motion=path) for name, path in files.items()]
    paths = [folder / f"{name}{suffix}" for name in (["motions"] if suffix == ".glb" else files)]
    if suffix not in THROUGH_BLENDER:
        exported = yield from ask(
            messages.ExportRequest(model.data, performances, paths, None, morphs), messages.Exported
        )
        return _outcome(exported.paths, exported.problems)
    written, problems, mesh = [], [], add_model(model_path.stem if model_path else "Body", model)
    for performance, path in zip(performances, paths, strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            cache = Path(scratch) / "cache.pc2"
            generated = yield from ask(messages.GenerateRequest(model.data, [performance], [cache]), messages.Generated)
            if isinstance(played := generated.results[0], str):
                problems.append(played)
                continue
            scene, figure = bpy.data.scenes.new("VCap Export"), bpy.data.objects.new(performance.name, mesh)
            try:
                scene.collection.objects.link(figure)
                scene.frame_end, scene.render.fps = played.frames, max(round(1 / played.frame_time), 1)
                scene.render.fps_base = scene.render.fps * played.frame_time
                play_cache(figure, cache, scene.frame_start)
                with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
                    _write_scene(path, [figure])
            finally:
                bpy.data.batch_remove([figure, scene])
            written.append(path)
    return _outcome(written, problems)


def _outcome(written: list[Path], problems: list[str]) -> Outcome:
    """Whatever could be written has been; the rest is an error, so that scripts notice."""
    summary = f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} results"
    if problems:
        raise VCapError("\n".join([*problems, *[f"{summary} from the other motions."] * bool(written)]))
    return Outcome(summary if len(written) == 1 else f"{summary} to {written[0].parent}")


def _check_exporter(path: Path) -> None:
    option = THROUGH_BLENDER.get(path.suffix.lower())
    if option and not getattr(bpy.app.build_options, option):
        raise VCapError(f"This Blender was built without {path.suffix} export. Use blender.org's, or another format.")


def _write_scene(path: Path, items: list[bpy.types.Object]) -> None:
    _check_exporter(path)
    scene, layer = bpy.context.scene, bpy.context.view_layer
    layer.update()
    selected = list(layer.objects.selected)
    try:
        for item in layer.objects:
            item.select_set(item in items, view_layer=layer)
        with atomic(path) as scratch:
            if path.suffix.lower() == ".abc":
                frames = {"start": scene.frame_start, "end": scene.frame_end}
                bpy.ops.wm.alembic_export(filepath=str(scratch), selected=True, as_background_job=False, **frames)
            else:
                bpy.ops.wm.usd_export(
                    filepath=str(scratch),
                    selected_objects_only=True,
                    export_animation=True,
                    convert_world_material=False,
                )
                for texture in scratch.parent.glob("textures/*"):
                    with atomic(path.parent / "textures" / texture.name) as place:
                        texture.replace(place)
    except RuntimeError as error:
        raise VCapError(f"Blender could not write {path}: {error}") from error
    finally:
        for item in layer.objects:
            item.select_set(item in selected, view_layer=layer)
