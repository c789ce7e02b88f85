"""4D shape: a model that turns skeletal motion into a sequence of meshes."""
