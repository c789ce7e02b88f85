"""Training the neural blender."""
