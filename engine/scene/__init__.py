"""What a Blender scene asks of a capture: a rigged mesh, pictures with passes, and bakes."""
