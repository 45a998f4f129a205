"""Compile time and memory as a model grows tenfold. Each size runs in a process of its own."""

import multiprocessing
import os
import resource

import torch
from torch import nn

import models
import torch_ethos

KINDS = {
    "convolutions": (10, (1, 32, 32, 32), lambda n: nn.Sequential(*(models.block(32, 32) for _ in range(n)))),
    "transformer layers": (2, (1, 32, 16), lambda n: models.transformer(16, 64, 2, n)),
}


def measure(kind, factor):
    layers, shape, make = KINDS[kind]
    samples = list(torch.randn(32, *shape))
    torch_ethos.compile(nn.ReLU(), samples)  # loads the libraries
    start, before = sum(os.times()[:4]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    torch_ethos.compile(make(layers * factor), samples)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(
        f"{layers * factor} {kind}: {sum(os.times()[:4]) - start:.1f} CPU seconds, {grown / 1024:.0f} MiB more memory"
    )


if __name__ == "__main__":
    for job in ((kind, factor) for kind in KINDS for factor in (1, 10)):
        child = multiprocessing.get_context("spawn").Process(target=measure, args=job)
        child.start()
        child.join()
