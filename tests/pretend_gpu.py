"""A plug-in that pretends to a GPU, which computes on the CPU or fails as GPU_FAULT says."""

import os
from dataclasses import replace

import torch

from ids import devices, training

KERNEL_FAILS = "CUDA error: an illegal memory access was encountered"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


def install(setattr, fault):
    real_train = training.train

    def try_out(gpu):
        if fault == "old driver":
            raise RuntimeError(f"{OLD_DRIVER}\nPlease update your GPU driver.")
        if fault == "crash":
            os.abort()
        return 8 * 2**30

    def train(data, config, seeds, device="cpu", cache=None):
        # Only a sweep's workers are given a cache, so this fault comes after the check.
        if device == "cuda" and fault == "lasting error" and cache:
            raise torch.AcceleratorError(f"{KERNEL_FAILS}\nCompile with TORCH_USE_CUDA_DSA.")
        return [replace(r, device=device) for r in real_train(data, config, seeds, "cpu", cache)]

    setattr(torch.cuda, "device_count", lambda: 1)
    setattr(devices, "_try_out", try_out)
    setattr(training, "train", train)


if __name__.startswith("sweeps_plugin"):
    install(setattr, os.environ.get("GPU_FAULT"))
