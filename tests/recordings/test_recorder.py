"""Recording, through the SDK's software device and its playback. No test looks for a real camera."""

import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from vcap.engine.errors import VCapError
from vcap.engine.recorder import session
from vcap.engine.recorder.device import find_device, load_sdk
from vcap.engine.recorder.guide import turn_cue
from vcap.engine.recorder.plan import Plan
from vcap.engine.recorder.session import record
from vcap.engine.recordings import open_recording
from vcap.tests.recordings import writers

CONTROLS = {  # least, most and default, as a D435's colour sensor has them
    "enable_auto_exposure": (0, 1, 1),
    "enable_auto_white_balance": (0, 1, 1),
    "exposure": (1, 10_000, 156),
    "gain": (0, 128, 64),
    "white_balance": (2800, 6500, 4600),
}


class Studio:
    """A camera in a room. Like the real one, it jumps to its manual settings when the automatic ones go off."""

    def __init__(self, frames):
        self.camera, self.frames, self.light, self.is_on = writers.SoftwareCamera(frames[0], "yuyv"), frames, 3.0, True
        rs, self.sensor = self.camera.rs, self.camera.streams[1][0]
        for name, values in CONTROLS.items():
            span = rs.option_range()
            span.min, span.max, span.default, span.step = *values, 1
            self.sensor.add_option(getattr(rs.option, name), span, True)
        self.shown, self.thread = threading.Event(), threading.Thread(target=self.run)
        self.thread.start()

    def get(self, name):
        return self.sensor.get_option(getattr(self.camera.rs.option, name))

    def relight(self, light):
        """Returns once no picture in the old light is left to be shown."""
        self.light = light
        for _ in range(2):
            self.shown.clear()
            assert self.shown.wait(30)

    def run(self):
        for number in range(10**6):
            light = self.light * self.get("exposure") / 156 * 2 ** (self.get("gain") / 32 - 2)
            light = 1 if self.get("enable_auto_exposure") else light
            warmth = 1 if self.get("enable_auto_white_balance") else self.get("white_balance") / 3400
            color = np.full((48, 64, 3), 110) * (light * np.array([warmth, 1, 1 / warmth])) ** (1 / 2.2)
            self.camera.show(replace(self.frames[0], color=color.clip(0, 255).astype(np.uint8)), number)
            self.shown.set()
            time.sleep(0.008)
            if not self.is_on:
                return

    def record(self, path, show=lambda *_: None, **plan):
        return record(Plan(path, **{"countdown": 0, "size": (64, 48)} | plan), show, self.camera.device)


@pytest.fixture
def studio(frames):
    studio = Studio(frames)
    yield studio
    studio.is_on = False
    studio.thread.join()


@pytest.mark.parametrize("light", [3.0, 0.4])
def test_the_exposure_is_locked_at_the_automatic_picture_and_kept_for_the_next_recording(studio, tmp_path, light):
    studio.relight(light)
    first = studio.record(tmp_path / "prise été", seconds=0.2)
    assert (first.path.name, studio.get("enable_auto_exposure"), studio.get("exposure") <= 156) == (
        "prise été.db3",
        0,
        True,
    )
    assert open_recording(first.path).frame(0).color[9, 9] == pytest.approx([110] * 3, abs=5)
    studio.relight(light / 2)
    second = studio.record(tmp_path / "b.db3", seconds=0.2)
    assert open_recording(second.path).frame(0).color[9, 9] == pytest.approx([80] * 3, abs=5)
    assert "as it was last locked" in second.notes[0]
    third = studio.record(tmp_path / "c.db3", seconds=0.2, relock=True)
    assert open_recording(third.path).frame(0).color[9, 9] == pytest.approx([110 - 10 * (light < 1)] * 3, abs=5)


def test_a_bank_is_counted_down_guided_and_ended(studio, tmp_path):
    cues, sizes = {}, set()

    def show(cue, picture):
        cues[cue.text] = sizes.add(picture is not None and picture.shape)

    recorded = studio.record(tmp_path / "bank.db3", show, bank=True, seconds=1, countdown=2)
    told = [text for text in cues if text not in ("Starting", "Measuring the light")]
    assert [text.split()[-1] for text in told[:3]] == ["2", "1", "still"]
    assert told[3:] == [turn_cue(1 + quarter, 4).text for quarter in range(4)]
    assert "right shoulder" in told[3] and "back" in told[4]
    assert (360, 480, 3) in sizes
    assert f"Recorded {len(open_recording(recorded.path))} frames" in recorded.summary


def stop_at(word, count=1):
    seen = []

    def show(cue, _):
        seen.extend([cue] * (word in cue.text))
        if len(seen) >= count:
            raise KeyboardInterrupt

    return show


def test_stopping_in_the_countdown_leaves_no_file_and_an_automatic_camera(studio, tmp_path):
    recorded = studio.record(tmp_path / "a.db3", stop_at("Get ready", 45), countdown=30)
    assert (recorded.path, list(tmp_path.iterdir()), studio.get("enable_auto_exposure")) == (None, [], 1)


def test_stopping_a_take_keeps_it(studio, tmp_path):
    recording = open_recording(studio.record(tmp_path / "a.db3", stop_at("Recording", 10)).path)
    assert len(recording) >= 9
    assert not any("cut short" in note for note in recording.notes)


def test_an_unplugged_camera_or_a_full_disk_ends_a_take_and_keeps_it(studio, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "SILENCE", 1)
    shown = []

    def fill(cue, _):
        shown.extend([cue] * ("Recording" in cue.text))
        if len(shown) == 5:
            monkeypatch.setattr(session, "RESERVE", 2**60)

    recorded = studio.record(tmp_path / "full.db3", fill)
    assert "disk is nearly full" in recorded.notes[0] and len(open_recording(recorded.path)) > 2
    with pytest.raises(VCapError, match="nearly full"):
        studio.record(tmp_path / "b.db3")
    monkeypatch.setattr(session, "RESERVE", 0)
    recorded = studio.record(tmp_path / "gone.db3", lambda cue, _: setattr(studio, "is_on", not cue.done), seconds=60)
    assert "stopped sending" in recorded.notes[1] and len(open_recording(recorded.path))


def test_an_older_file_is_never_replaced(studio, tmp_path):
    (tmp_path / "a.db3").write_text("mine")
    with pytest.raises(VCapError, match="File exists"):
        studio.record(tmp_path / "a")
    assert (tmp_path / "a.db3").read_text() == "mine"


@pytest.mark.parametrize(("serials", "message"), [([], "No RealSense"), (["7", "8"], "serial numbers: 7, 8")])
def test_no_camera_or_two_are_named(serials, message):
    devices = [SimpleNamespace(supports=lambda _: True, get_info=lambda _, serial=serial: serial) for serial in serials]
    context = SimpleNamespace(query_devices=lambda: devices)
    with pytest.raises(VCapError, match=message):
        find_device(SimpleNamespace(context=lambda _: context, camera_info=SimpleNamespace(serial_number=0)))


def test_a_missing_sdk_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrealsense2", None)
    with pytest.raises(VCapError, match="needs the RealSense SDK"):
        load_sdk()


@pytest.fixture(scope="module")
def rehearsal(frames, tmp_path_factory):
    """Four seconds to play in a camera's place."""
    folder = tmp_path_factory.mktemp("rehearsal")
    return writers.realsense_db3(folder, frames * 10, shown=lambda _: time.sleep(1 / 30) or {}).path


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_command_leaves_a_file_that_opens_however_it_is_ended(rehearsal, frames, tmp_path, stop):
    out = tmp_path / "take.db3"
    command = [sys.executable, "-m", "vcap", "record", "-o", out, "--camera", rehearsal, "--countdown", "0.3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Recording") for line in process.stderr)
        time.sleep(0.6)
        process.send_signal(getattr(signal, stop))
        said, complaints = process.communicate(timeout=60)
    recording = open_recording(out)
    for frame in map(recording.frame, range(len(recording))):
        original = frames[round(frame.color[0, 0, 0] / 20)]
        assert (frame.color == original.color).all() and frame.depth == pytest.approx(original.depth)
    assert stop == "SIGKILL" or (process.returncode, said.split()[1]) == (0, str(len(recording)))
    assert "Traceback" not in complaints
