"""Pieces that several panels draw."""

import textwrap

import bpy

from . import jobs

CHARACTER_WIDTH, MARGINS = 6.3, 85  # pixels at a UI scale of 1; labels do not wrap by themselves


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str = "INFO") -> None:
    column = layout.column(align=True)
    column.alert, column.scale_y = icon == "ERROR", 0.85
    width = (context.region.width / context.preferences.system.ui_scale - MARGINS) / CHARACTER_WIDTH
    for index, line in enumerate(textwrap.wrap(text, max(int(width), 10))):
        column.label(text=line, icon="BLANK1" if index else icon)


def draw_progress(layout: bpy.types.UILayout) -> None:
    if jobs.running:
        layout.progress(factor=jobs.running.meter.fraction, text=jobs.running.meter.text)
        layout.label(text=jobs.running.meter.status.detail or "Press Esc to cancel")
