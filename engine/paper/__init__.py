"""The published renderer of Pandey et al. (2019): re-render, select, warp and blend, with no fitted surface."""
