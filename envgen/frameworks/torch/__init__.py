"""PyTorch. Each wheel brings one CUDA and holds code for a fixed list of cards, all of which is data."""

from envgen.facts.matrix import Matrix
from envgen.frameworks.base import Framework, Packaging


class PyTorch(Framework):
    name = "torch"
    help = "PyTorch, with the torchvision and torchaudio that match."
    mixed_precision = 'with torch.autocast("cuda"): ...'

    def packaging(self, matrix: Matrix) -> Packaging:
        return Packaging(
            large_parts=("triton",),
            for_gpu=("pytorch-gpu", "pytorch-cuda"),
            for_cpu=("pytorch-cpu", "cpuonly"),
            switch="pytorch-mutex",
            channel="pytorch",
            cuda_selector="pytorch-cuda",
        )
