"""Locking the colour camera's exposure and white balance.

A RealSense does not say what its automatic exposure has chosen, and switching that off jumps to the last manual
setting. So the manual controls are searched, by halving, for the picture that the automatic ones gave.
"""

from collections.abc import Generator
from typing import Any

import numpy as np

AUTOMATIC_FRAMES = 30  # for the automatic controls to settle
HALVINGS, SETTLING_FRAMES = 8, 6  # the search's steps, and the frames before a change shows
STOPS = 7  # by which the shortest exposure tried is below the longest

Metering = Generator[None, np.ndarray, None]


def is_adjustable(rs: Any, sensor: Any) -> bool:
    """A recording that stands in for a camera is not."""
    return _has(sensor, rs.option.enable_auto_exposure) and _has(sensor, rs.option.exposure)


def is_locked(rs: Any, sensor: Any) -> bool:
    return not any(sensor.get_option(switch) for switch in _switches(rs, sensor))


def meter(rs: Any, sensor: Any) -> Metering:
    """Is sent each new picture, and ends with the controls locked. Closed sooner, it leaves them automatic."""
    option, switches = rs.option, _switches(rs, sensor)
    try:
        for switch in switches:
            sensor.set_option(switch, 1)
        wanted = yield from _measure(AUTOMATIC_FRAMES)
        for switch in [*switches, *filter(lambda each: _has(sensor, each), [option.auto_exposure_priority])]:
            sensor.set_option(switch, 0)
        levels = np.zeros(2)  # of brightness and of warmth, from -1 to 1
        for halving in range(1, HALVINGS + 1):
            _set_levels(rs, sensor, *levels)
            levels += np.sign(wanted - (yield from _measure(SETTLING_FRAMES))) / 2**halving
        _set_levels(rs, sensor, *levels)
        yield from _measure(SETTLING_FRAMES)
    except GeneratorExit:
        for switch in switches:
            sensor.set_option(switch, 1)
        raise


def _measure(frames: int) -> Generator[None, np.ndarray, np.ndarray]:
    """The brightness, and the red against the blue, of the last of that many pictures."""
    for _ in range(frames):
        picture = yield
    red, green, blue = picture.mean(axis=(0, 1))
    return np.array([green, (red + 1) / (blue + 1)])


def _set_levels(rs: Any, sensor: Any, brightness: float, warmth: float) -> None:
    """The exposure grows up to its default, about 1/60 s, as a longer one blurs a dancer. Then the gain does."""

    def set_to(option: Any, choose: Any) -> None:
        if _has(sensor, option):
            span = sensor.get_option_range(option)
            steps = round((max(choose(span), span.min) - span.min) / (span.step or 1))
            sensor.set_option(option, min(span.min + steps * (span.step or 1), span.max))

    set_to(rs.option.exposure, lambda span: span.default * 2 ** (STOPS * min(brightness, 0)))
    set_to(rs.option.gain, lambda span: span.default + (span.max - span.default) * max(brightness, 0))
    set_to(rs.option.white_balance, lambda span: span.min + (span.max - span.min) * (warmth + 1) / 2)


def _switches(rs: Any, sensor: Any) -> list[Any]:
    switches = rs.option.enable_auto_exposure, rs.option.enable_auto_white_balance
    return [switch for switch in switches if _has(sensor, switch)]


def _has(sensor: Any, option: Any) -> bool:
    return sensor.supports(option) and not sensor.is_option_read_only(option)
