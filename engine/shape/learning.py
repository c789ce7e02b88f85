"""Training the encoder-decoder."""

import numpy as np
import torch

from ..progress import Progress
from .network import LATENT, Block, Network

LEARNING_RATE, EPOCHS = 1e-3, 10_000  # the paper's; past one batch of frames, an epoch here is one batch
BATCH = 160
CHECK_EVERY, PATIENCE = 50, 800  # epochs between validations, and without a gain before stopping
GAIN = 0.99  # what a validation error must fall to, of the best so far, to count
SETTLING = 0.4  # of the epochs run, that are added on all frames while the rate falls to zero
STAGE = "Training the model"


def learn(features: np.ndarray, targets: np.ndarray, unit: float, seed: int, progress: Progress) -> Network:
    """A network from `features` [P, T, I] to `targets` [P, T, K], each of which is of about unit size.

    A frame's reconstruction error is `unit` times the sum of its squared misses. The loss is its mean, plus the batch's
    KL divergence over (batch size x input size), as in the paper. Every eighth run of frames is kept for validation.
    """
    generator, (parts, frames, width) = torch.Generator().manual_seed(seed), features.shape
    code, hidden = LATENT // parts, 48 if parts > 1 else 256
    shapes = [(width + 1, hidden), (hidden + 1, 2 * code), (width, 2 * code)]
    shapes += [(code + 1, hidden), (hidden + 1, targets.shape[2]), (code, targets.shape[2])]
    scales = 0.7, 0.05, 0.3, 0.3, 0.005, 0.005
    tensors = [scale * torch.randn(parts, *shape, generator=generator) for scale, shape in zip(scales, shapes)]
    tensors[1][:, -1, code:] = -8  # codes begin nearly certain; noise would drown the first gradients
    optimiser = torch.optim.Adam([tensor.requires_grad_() for tensor in tensors], LEARNING_RATE, fused=True)
    network = _network(tensors)
    inputs, outputs = (torch.from_numpy(array.astype(np.float32)) for array in (features, targets))

    def step(chosen: torch.Tensor) -> None:
        batch = chosen[torch.randperm(len(chosen), generator=generator)[:BATCH]]
        mean, log_variance = network.encode(inputs[:, batch])
        deviation = (0.5 * log_variance).exp()
        misses = network.decoder(mean + deviation * torch.randn(mean.shape, generator=generator)) - outputs[:, batch]
        spread = divergence(mean, log_variance)
        optimiser.zero_grad()
        (unit * misses.square().sum() / len(batch) + spread / (len(batch) * width)).backward()
        optimiser.step()

    everything = torch.arange(frames)
    held = (everything // min(max(frames // 60, 1), 8)) % 8 == 4 if frames > 4 else everything == frames - 1
    best, best_epoch, kept = np.inf, 0, [tensor.detach().clone() for tensor in tensors]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the matrices are too small to share out
    try:
        for epoch in range(EPOCHS):
            if epoch % CHECK_EVERY == 0:
                progress(STAGE, epoch, EPOCHS)
                with torch.no_grad():
                    error = (network.decoder(network.encode(inputs[:, held])[0]) - outputs[:, held]).square().sum()
                if error < GAIN * best:
                    best, best_epoch, kept = float(error), epoch, [tensor.detach().clone() for tensor in tensors]
                elif epoch >= best_epoch + PATIENCE:
                    break
            step(everything[~held])
        for tensor, value in zip(tensors, kept, strict=True):
            tensor.data.copy_(value)
        for rate in np.linspace(LEARNING_RATE, 0, int(SETTLING * best_epoch)):
            optimiser.param_groups[0]["lr"] = rate
            step(everything)
            progress(STAGE, EPOCHS - 1, EPOCHS)
    finally:
        torch.set_num_threads(threads)
    progress(STAGE, EPOCHS, EPOCHS)
    return _network([tensor.detach().numpy() for tensor in tensors])


def divergence(mean: torch.Tensor, log_variance: torch.Tensor) -> torch.Tensor:
    """The summed KL divergence of these Gaussians from the unit normal."""
    return 0.5 * (mean.square() + (0.5 * log_variance).exp().square() - 1 - log_variance).sum()


def _network(arrays: list) -> Network:
    return Network(Block(*arrays[:3]), Block(*arrays[3:]))
