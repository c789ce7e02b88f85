"""A view drawn on a CUDA GPU. These modules only launch the CPU's kernels there, and need the `cuda` extra."""
