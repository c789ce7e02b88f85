"""Arrays to Blender's own data, which plays and renders without the add-on. Nothing here knows what a take is."""
