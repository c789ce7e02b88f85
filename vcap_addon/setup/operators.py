"""Set Up Engine, and Check Engine."""

import tomllib

import bpy

from ...engine.errors import VCapError
from ...engine.launch import ROOT
from ...engine.messages import Diagnosis, DoctorRequest, Finding
from ..client import ask, stop_idle_worker
from ..jobs import Job, JobOperator, Outcome, Status
from ..preferences import chosen_python, findings
from .environment import STEPS, build, environment_folder, is_built


def set_up(again: bool = False) -> Job:
    """Where the user has chosen a Python of their own, only the pose models are fetched."""
    folder = environment_folder()
    if not chosen_python():
        if folder is None:
            raise VCapError("VCap is not installed as an extension. Set VCAP_PYTHON to a Python with its dependencies.")
        if again or not is_built(folder):
            stop_idle_worker()
            yield from build(folder)
    yield Status("Fetching the pose models", STEPS - 1, STEPS)
    return (yield from check(fetch=True))


def check(fetch: bool = False) -> Job:
    version = (
        tomllib.loads(manifest.read_text())["version"] if (manifest := ROOT / "blender_manifest.toml").exists() else ""
    )
    found = [Finding("Add-on", f"VCap {version} in Blender {bpy.app.version_string}")]
    try:
        found += (yield from ask(DoctorRequest(fetch), Diagnosis)).findings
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
    """Show the engine's device and versions, and what is wrong with it"""

    bl_idname = "vcap.check"
    bl_label = "Check Engine"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, check())


register, unregister = bpy.utils.register_classes_factory([SetUp, Check])
