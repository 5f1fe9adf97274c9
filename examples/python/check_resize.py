"""check_resize.py PACKAGE FOLDER: compares a NumPy resize with a board's output in FOLDER."""

import sys

import numpy as np

import calrt

w = np.maximum(0, 1 - abs(np.clip(np.arange(64) / 2 - 0.25, 0, 31)[:, None] - np.arange(32)))
fake = calrt.FakeDevice(graphs={"resize_pkg": lambda x: np.einsum("ih,jw,hwc->ijc", w, w, x)})
tensors = {"in_x": "32x32x16xbf16", "out_y": "64x64x16xbf16"}
session = calrt.Session(sys.argv[1], fake, tensors=tensors)
x, board = (np.fromfile(f"{sys.argv[2]}/{name}.bin", "bfloat16") for name in tensors)
(y,) = session.run(None, {"in_x": x.reshape(32, 32, 16)})
print(calrt.testing.assert_close(y, board.reshape(y.shape), max_ulp=2))
