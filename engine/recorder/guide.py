"""What the performer is told, and when."""

import math
from dataclasses import dataclass

HOLD = 1.0  # seconds of standing still before and after a bank's turn
QUARTERS = "right shoulder", "back", "left shoulder", "front"  # toward the camera after each quarter turn to the left


@dataclass(frozen=True)
class Cue:
    """Each change of `beat` is marked with a sound, since the performer cannot watch a screen while they turn."""

    text: str
    beat: str
    done: float = 0  # the share of this part that has passed


def countdown_cue(left: float, total: float, bank: bool) -> Cue:
    stance = "Face the camera, arms out, feet apart" if bank else "Get ready"
    return Cue(f"{stance}: {math.ceil(left)}", f"count {math.ceil(left)}", 1 - left / total)


def take_cue(elapsed: float, total: float | None) -> Cue:
    return Cue(f"Recording {int(elapsed) // 60}:{int(elapsed) % 60:02}", "go", elapsed / total if total else 0)


def turn_cue(elapsed: float, turn: float) -> Cue:
    """Of a bank whose turn takes `turn` seconds, between two holds."""
    quarter, done = math.floor(4 * (elapsed - HOLD) / turn), elapsed / (turn + 2 * HOLD)
    if 0 <= quarter < 4:
        return Cue(f"Turn left, {quarter + 1} of 4: {QUARTERS[quarter]} to the camera", f"quarter {quarter}", done)
    return Cue("Hold still", "hold", done)
