"""Torch never loads into Blender, and the engine never needs Blender."""

import ast
import importlib.metadata
import importlib.util
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLENDER = {"bpy", "bpy_extras", "bmesh", "mathutils", "gpu", "gpu_extras", "blf", "aud", "addon_utils"}
LIGHT = {
    f"vcap.engine.{name}"
    for name in ("bake_folder", "camera", "choices", "errors", "files", "launch", "locks", "messages", "progress")
} | {f"vcap.engine.{name}" for name in ("motion.files", "motion.roles", "shape.limits", "shape.messages")}
LIGHT |= {
    "vcap.engine.exporting.pc2",
    "vcap.engine.bench.report",
    "vcap.engine.chunks",
    "vcap.engine.source",
    "vcap.engine.recorder.plan",
}


def imports(*patterns):
    """(file, what it imports) for the files that match, with imports inside functions, under absolute names."""
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert paths
    for path in paths:
        name = path.relative_to(ROOT)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((str(name), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = ".".join(("vcap", *name.parent.parts))
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                assert node.level or not within(module, {"vcap"}), f"{name} must import {module} relatively"
                yield from ((str(name), f"{module}.{alias.name}") for alias in node.names)


def within(name, modules):
    return any(f"{name}.".startswith(f"{module}.") for module in modules)


def test_the_add_on_imports_only_blender_numpy_and_the_light_modules():
    allowed = {*sys.stdlib_module_names, "numpy", "vcap.vcap_addon", *BLENDER, *LIGHT}
    assert [pair for pair in imports("__init__.py", "vcap_addon/**/*.py") if not within(pair[1], allowed)] == []


def test_the_light_modules_import_only_numpy_and_each_other():
    files = ["engine/__init__.py", *(f"{name[5:].replace('.', '/')}.py" for name in LIGHT)]
    allowed = {*sys.stdlib_module_names, "numpy", *LIGHT}
    assert [pair for pair in imports(*files) if not within(pair[1], allowed)] == []


def test_the_engine_never_imports_blender():
    found = imports("__main__.py", "engine/**/*.py", "models/**/*.py")
    assert [pair for pair in found if within(pair[1], {*BLENDER, "vcap.vcap_addon"})] == []


def test_everything_that_the_engine_imports_is_a_declared_dependency():
    def canonical(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    used = {name.partition(".")[0] for _, name in imports("engine/**/*.py", "models/**/*.py")}
    owners = importlib.metadata.packages_distributions()
    external = used - {*sys.stdlib_module_names, "vcap"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["record"]
    assert {canonical(owners.get(name, [name])[0]) for name in external} <= set(map(canonical, declared))


def test_the_record_panel_installs_the_record_extra():
    from vcap.engine.recorder.plan import SDK

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert [line.partition(";")[0] for line in extras["record"]] == [SDK]


def test_the_package_and_the_extension_have_one_version():
    project, manifest = (
        tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "blender_manifest.toml")
    )
    assert project["project"]["version"] == manifest["version"]
