"""The largest input that is read. Past these, a file is far more likely damaged than real."""

MAX_SIDE = 8192  # pixels; twice the Azure Kinect's widest colour image
MAX_FRAMES = 216_000  # an hour at 60 fps
MAX_FILE_BYTES = 256 * 2**20  # one image or metadata file, unpacked; a float32 image of MAX_SIDE squared
