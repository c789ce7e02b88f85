"""Quality against the bank's size, for both methods: the paper's second ablation.

python benchmarks/bank_size.py CASE [--every N]

CASE is a simulated one with a long bank. Each smaller bank is a random part of the next larger, as in the paper.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from vcap.engine.cache import default_cache
from vcap.engine.capture import prepare
from vcap.engine.evaluation.stages import Draw, score
from vcap.engine.paper.capture import PaperCapture
from vcap.engine.preparation import find_in_frames
from vcap.engine.progress import silent
from vcap.engine.recordings import open_recording

SIZES = 6, 15, 30, 90, 210


def smaller_bank(bank: Path, frames: np.ndarray, folder: Path) -> Path:
    for kind, suffix in ("color", "jpg"), ("depth", "png"):
        (folder / kind).mkdir(parents=True)
        for index, frame in enumerate(sorted(frames)):
            shutil.copyfile(bank / kind / f"{frame:06}.{suffix}", folder / kind / f"{index:06}.{suffix}")
    shutil.copyfile(bank / "intrinsic.json", folder / "intrinsic.json")
    return folder


def both_methods(case: Path, bank: Path) -> Draw:
    """The paper's selector gets every frame, though `vcap render` looks at no more than 120."""
    surface, recording = prepare(case / "take", bank), open_recording(bank)
    paper = PaperCapture(surface.footage, find_in_frames(recording, [*range(len(recording))], default_cache(), silent))
    return lambda *view: paper.stages(*view, ["cloud", "warp", "output"]) | {"surface": surface.render(*view)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--every", type=int, default=1)
    options = parser.parse_args()
    order = np.random.default_rng(0).permutation(len(open_recording(options.case / "bank")))
    for size in (size for size in SIZES if size <= len(order)):
        with tempfile.TemporaryDirectory() as folder:
            bank = smaller_bank(options.case / "bank", order[:size], Path(folder))
            scores = score([options.case], lambda case, bank=bank: both_methods(case, bank), every=options.every).scores
        print(f"{size:4}", *(f"{name} {row['psnr']:.2f} dB, {row['ms_ssim']:.3f};" for name, row in scores.items()))


if __name__ == "__main__":
    main()
