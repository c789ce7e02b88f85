"""Record, Stop, and installing the RealSense SDK into the engine's environment."""

import itertools
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from ...engine import messages
from ...engine.errors import VCapError
from ...engine.recorder.plan import NO_SDK, PREVIEW_FILE, SDK, STOP_FILE, TURN_SECONDS, Plan, Recorded
from ..client import ask, stop_idle_worker
from ..jobs import Job, JobOperator, Outcome
from ..preferences import engine_python
from ..setup.environment import install
from ..sources import PATH_OPTIONS, resolve
from .monitor import Monitor

SIZES = "848x480", "1280x720", "1920x1080"
SECONDS: dict[str, Any] = {"subtype": "TIME_ABSOLUTE", "unit": "TIME_ABSOLUTE", "step": 100, "precision": 0}

exchange: Path | None = None  # the folder shared with the engine, while it records
sdk_is_missing = False


class RecorderSettings(bpy.types.PropertyGroup):
    """On the window manager: they belong to the studio, and no .blend stores them."""

    folder: StringProperty(
        name="Folder",
        description="Where recordings are saved, each under a new number",
        subtype="DIR_PATH",
        default="//recordings/",
        options=PATH_OPTIONS,
    )
    countdown: FloatProperty(
        name="Countdown",
        description="Seconds to get into place",
        default=5,
        min=0,
        soft_max=30,
        **SECONDS,
    )
    length: FloatProperty(
        name="Take",
        description="Seconds after which a take ends. At 0 it runs until you stop it",
        min=0,
        soft_max=120,
        **SECONDS,
    )
    turn: FloatProperty(
        name="Turn",
        description="Seconds for a bank's turn",
        default=TURN_SECONDS,
        min=1,
        soft_max=20,
        **SECONDS,
    )
    size: EnumProperty(
        name="Size",
        description="Of the colour images",
        items=[(size, size, "Pixels; the camera's nearest mode is used") for size in SIZES],
        default=SIZES[1],
    )
    fps: IntProperty(name="Frame Rate", description="Frames a second", default=30, min=1, max=300)
    camera: StringProperty(
        name="Camera",
        description="A serial number, if several are plugged in, or a .bag or .db3 file to rehearse with",
    )
    relock: BoolProperty(
        name="Measure the Light Again",
        description="The first recording locks the exposure, so that a bank and its takes match. This sets it anew",
    )
    # What has been recorded and not yet imported
    take: StringProperty(name="Last Take", description="The take that was recorded last")
    bank: StringProperty(name="Last Bank", description="The bank that was recorded last")


def record(bank: bool, filepath: str) -> Job:
    global exchange, sdk_is_missing
    settings, kind = bpy.context.window_manager.vcap_recorder, "bank" if bank else "take"
    if not filepath and settings.folder.startswith("//") and not bpy.data.filepath:
        raise VCapError("Save the .blend, so that recordings can go beside it, or choose a folder for them.")
    names = (resolve(settings.folder) / f"{kind}_{number:03}.db3" for number in itertools.count(1))
    path = resolve(filepath) if filepath else next(name for name in names if not name.exists())
    width, height = map(int, settings.size.split("x"))
    seconds = settings.turn if bank else settings.length or None
    if seconds is None and bpy.app.background:
        raise VCapError("Nobody can press Stop in the background. Set the take's length first.")
    camera = bpy.path.abspath(settings.camera.strip())
    plan = Plan(path, bank, seconds, settings.countdown, (width, height), settings.fps, camera, settings.relock)
    with tempfile.TemporaryDirectory(prefix="vcap-", ignore_cleanup_errors=True) as folder:
        exchange = Path(folder)
        asking = ask(messages.RecordRequest(plan, exchange), Recorded)
        try:
            with closing(asking), closing(Monitor(exchange / PREVIEW_FILE)) as monitor:
                while True:
                    yield next(asking)
                    monitor.update()
        except StopIteration as end:
            recorded = end.value
        except VCapError as error:
            sdk_is_missing = str(error).startswith(NO_SDK)
            raise
        finally:
            exchange = None
    if recorded.path:
        settings = bpy.context.window_manager.vcap_recorder
        settings[kind], settings.relock = str(recorded.path), False
    return Outcome(recorded.summary, tuple(recorded.notes))


class Record(JobOperator):
    """Record from a RealSense, after a countdown"""

    bl_idname = "vcap.record"
    bl_label = "Record"

    bank: BoolProperty(name="Bank", description="Guide the performer through one turn", options={"SKIP_SAVE"})
    filepath: StringProperty(
        name="File",
        description="The new .db3 file, in place of the next numbered one",
        options={"HIDDEN", "SKIP_SAVE"} | PATH_OPTIONS,
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: "Record") -> str:
        return "Record a bank: one guided turn on the spot" if properties.bank else "Record a performance"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, record(self.bank, self.filepath))

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if exchange and event.type == "ESC" and event.value == "PRESS" and not (exchange / STOP_FILE).exists():
            bpy.ops.vcap.stop_recording()  # a second Esc cancels, as in any job
            return {"RUNNING_MODAL"}
        return super().modal(context, event)


class StopRecording(bpy.types.Operator):
    """Stop, and keep what has been recorded (Esc)"""

    bl_idname = "vcap.stop_recording"
    bl_label = "Stop"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return exchange is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        if exchange:
            (exchange / STOP_FILE).touch()
        return {"FINISHED"}


def install_sdk() -> Job:
    global sdk_is_missing
    stop_idle_worker()
    yield from install(engine_python(), SDK, "Installing the RealSense SDK")
    sdk_is_missing = False
    return Outcome("The RealSense SDK is installed")


class InstallSdk(JobOperator):
    """Download pyrealsense2, which only recording needs, into the engine's environment"""

    bl_idname = "vcap.install_realsense"
    bl_label = "Install the RealSense SDK"

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self.start(context, install_sdk())


_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [RecorderSettings, Record, StopRecording, InstallSdk]
)


def register() -> None:
    _register_classes()
    bpy.types.WindowManager.vcap_recorder = PointerProperty(
        name="VCap Recorder", description="How VCap records", type=RecorderSettings
    )


def unregister() -> None:
    del bpy.types.WindowManager.vcap_recorder
    _unregister_classes()
