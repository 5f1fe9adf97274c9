"""Two packages in a row on one device, with NumPy between them."""

import tempfile

import numpy as np
from calrt.testing import Graph, build_package

import calrt

frames = np.random.default_rng(0).uniform(-1, 1, (100, 16, 16)).astype("f4")
graphs = {"relu": lambda x: np.maximum(x, 0), "pool": lambda x: x.max(axis=1)}

with tempfile.TemporaryDirectory() as folder, calrt.FakeDevice(graphs=graphs) as device:
    build_package(f"{folder}/stem", {"relu": Graph({"x": "16x16xf32"}, {"y": "16x16xf32"})})
    build_package(f"{folder}/head", {"pool": Graph({"x": "16x16xf32"}, {"y": "16xf32"})})

    # A device holds one package at a time, so each stage does all frames before the next begins.
    features = [y for (y,) in calrt.Session(f"{folder}/stem", device).map(frames)]
    head = calrt.Session(f"{folder}/head", device)
    scores = np.stack([y for (y,) in head.map(y.T for y in features)])

calrt.testing.assert_close(scores, np.maximum(frames, 0).max(axis=1))
print(f"{len(scores)} frames went through {head}")
