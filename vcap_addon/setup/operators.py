"""Set Up Engine, and Check Engine."""

from pathlib import Path

import bpy

from ...engine.errors import VCapError
from ...engine.launch import ROOT
from ...engine.messages import CacheRequest, Diagnosis, DoctorRequest, Finding
from ..client import ask, stop_idle_worker
from ..jobs import Job, JobOperator, Outcome, Status
from ..preferences import chosen_python, findings
from .environment import STEPS, build, environment_folder, is_built, save_wheels


def set_up(again: bool = False, install: Path | None = None, save: Path | None = None) -> Job:
    """Where the user has chosen a Python of their own, only the pose models are fetched.

    `save` is a folder to keep the downloads in, which serves a machine with no network as `install`.
    """
    folder = environment_folder()
    if not chosen_python():
        if folder is None:
            raise VCapError("VCap is not installed as an extension. Set VCAP_PYTHON to a Python with its dependencies.")
        if again or not is_built(folder):
            stop_idle_worker()
            yield from build(folder, install)
        if save:
            yield from save_wheels(folder, save)
    yield Status("Fetching the pose models", STEPS - 1, STEPS)
    return (yield from check(DoctorRequest(True, install, save)))


def look_after_cache(clear: bool) -> Job:
    stop_idle_worker()  # it is using the takes that it last showed
    finding = yield from ask(CacheRequest(clear), Finding)
    findings[:] = [*(each for each in findings if each.name != finding.name), finding]
    return Outcome(finding.value)


def check(request: DoctorRequest = DoctorRequest()) -> Job:
    import tomllib

    version = (
        tomllib.loads(manifest.read_text())["version"] if (manifest := ROOT / "blender_manifest.toml").exists() else ""
    )
    found = [Finding("Add-on", f"VCap {version} in Blender {bpy.app.version_string}")]
    try:
        found += (yield from ask(request, Diagnosis)).findings
    except VCapError as error:
        found.append(Finding("Engine", str(error), True))
    findings[:] = found
    if problems := [f"{finding.name}: {finding.value}" for finding in found if finding.is_problem]:
        raise VCapError(" ".join(problems))
    return Outcome("The engine is ready")


class SetUp(JobOperator):
    """Download the engine's packages and models into VCap's own folder: about 2 GB, or 6 GB with an NVIDIA card"""

    bl_idname = "vcap.set_up"
    bl_label = "Set Up Engine"

    again: bpy.props.BoolProperty(
        name="Again", description="Rebuild an engine that is already set up", options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, set_up(self.again))


class Check(JobOperator):
    """Show the engine's device, versions and cache, and what is wrong with it"""

    bl_idname = "vcap.check"
    bl_label = "Check Engine"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, check())


class ClearCache(JobOperator):
    """Delete the prepared recordings, which are made again when needed. Scenes, bakes and shots are not touched"""

    bl_idname = "vcap.clear_cache"
    bl_label = "Clear Cache"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, look_after_cache(True))


register, unregister = bpy.utils.register_classes_factory([SetUp, Check, ClearCache])
