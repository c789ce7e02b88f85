"""Everything that runs outside Blender."""
