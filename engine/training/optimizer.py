"""Adam, or Muon with Adam, as one optimiser whose state is plain tensors."""

import torch
from torch import Tensor, nn

from .cluster import Cluster
from .config import Config


class Optimizer:
    def __init__(self, network: nn.Module, config: Config, rate: float, cluster: Cluster) -> None:
        self.network, self._config, self._rate, self._cluster = network, config, rate, cluster
        weights, decay = dict(network.named_parameters()), config.weight_decay
        self._weights = list(weights.values())
        # Muon takes matrices, so it gets each inner convolution as one that shares its memory.
        inner = [name for name, weight in weights.items() if weight.ndim == 4 and "head" not in name]
        self._inner = [weights.pop(name) for name in inner if config.optimizer == "muon"]
        self._matrices = [_matrix(weight.detach()) for weight in self._inner]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(weights.values(), weight_decay=decay, fused=True)]
        if self._matrices:
            self._parts.append(torch.optim.Muon(self._matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"))

    def find_gradients(self, loss: Tensor) -> None:
        """Of this network alone, averaged over the cluster."""
        self.network.zero_grad()
        loss.backward(inputs=self._weights)
        self._cluster.average([weight.grad for weight in self._weights if weight.grad is not None])

    @torch.no_grad()
    def step(self, step: int) -> None:
        config = self._config
        if config.clip:
            nn.utils.clip_grad_norm_(self._weights, config.clip)
        for weight in self._weights:
            if config.l2 and weight.ndim > 1 and weight.grad is not None:
                weight.grad.add_(weight, alpha=config.l2)
        for matrix, weight in zip(self._matrices, self._inner, strict=True):
            matrix.grad = None if weight.grad is None else _matrix(weight.grad)
        share = min((step + 1) / max(config.warm_up, 1), 1 - config.decay * step / config.steps)
        for part in self._parts:
            part.param_groups[0]["lr"] = self._rate * share
            part.step()

    def state(self) -> dict[str, Tensor]:
        """The network's weights, and the optimiser's running means."""
        tensors = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        for number, part in enumerate(self._parts):
            for index, means in part.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in means.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.network.load_state_dict(under("network", tensors))
        for number, part in enumerate(self._parts):
            means = {}
            for index, weight in enumerate(part.param_groups[0]["params"]):
                # The fused step takes a mean to be laid out in memory as its weight is.
                means[index] = {
                    name: torch.empty_like(weight).copy_(mean) if mean.ndim else mean.clone()
                    for name, mean in under(f"{number}/{index}", tensors).items()
                }
            part.load_state_dict(part.state_dict() | {"state": means})


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}/"): each for name, each in tensors.items() if name.startswith(f"{prefix}/")}


def _matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
