"""Training in several processes, as `torchrun` starts them. One process alone is a cluster of one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Cluster:
    rank: int
    size: int
    device: torch.device

    @classmethod
    def from_environment(cls) -> "Cluster":
        rank, size, local = (int(os.environ.get(*pair)) for pair in [("RANK", 0), ("WORLD_SIZE", 1), ("LOCAL_RANK", 0)])
        return cls(rank, size, torch.device("cuda", local) if torch.cuda.is_available() else torch.device("cpu"))

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes."""
        return self.rank == 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Over the processes, in place."""
        if self.size > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape) / self.size)

    def from_leader(self, data: bytes) -> bytes:
        """The leader's `data`, so that other machines need not see its disk."""
        if self.size == 1:
            return data
        length = torch.tensor(len(data), device=self.device)
        distributed.broadcast(length, 0)
        padded = bytearray(data.ljust(int(length))[: int(length)] + b"\0")  # a tensor cannot be made of no bytes
        shared = torch.frombuffer(padded, dtype=torch.uint8).to(self.device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()[:-1]
