"""A plug-in that logs each seed as it starts, and holds it until the test lets it through."""

import json
import os
import socket
import time
from pathlib import Path

import ray
import torch

from ids import training

CONTROL = Path("/tmp/control")
real_train = training.train


def train(data, config, seeds, device, cache):
    start = {
        "settings": config.described(),
        "seed": seeds[0],
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "gpu": ray.get_runtime_context().get_assigned_resources().get("GPU", 0),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }
    with (CONTROL / "starts").open("ab", buffering=0) as log:
        log.write(json.dumps(start).encode() + b"\n")
        number = (CONTROL / "starts").read_bytes()[: log.tell()].count(b"\n")
    while number > int((CONTROL / "allowed").read_text()):
        time.sleep(0.05)
    too_large = (CONTROL / "small-gpus").exists() and config.positive == "drop-nodes"
    if too_large and seeds[0] == 1 and start["gpu"] < 1:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return real_train(data, config, seeds, device, cache)


training.train = train
