"""Finding the performer in a frame: keypoints, matte and floor."""
