"""A stand-in for `rknn-toolkit-lite2` and the NPU behind it. It cannot execute a .rknn file.

Whatever the model, it gives the mean of each channel of the first input, as float32 of rank 4. Like the
real one it takes NHWC, logs its errors and returns -1 or None. REGRESS_STANDIN_FAULT picks a fault,
STANDIN_CALL_S is the time of one inference, and the calls are appended to the file STANDIN_CALLS.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

FAULT = os.environ.get("REGRESS_STANDIN_FAULT")


def note(call):
    with open(os.environ.get("STANDIN_CALLS", os.devnull), "a") as calls:
        print(call, file=calls)


class RKNNLite:
    def __init__(self, verbose=False, verbose_file=None):
        self.model, self.started = b"", False

    def load_rknn(self, path):
        self.model = Path(path).read_bytes()
        return 0

    def init_runtime(self, target=None, device_id=None, async_mode=False, core_mask=0):
        note(f"init_runtime core_mask={core_mask}")
        if FAULT == "no-device":
            print("E RKNN: [00:00:00.000] failed to open rknn device!")
        elif FAULT == "other-chip" or not self.model.startswith(b"RKNN"):
            print("E RKNN: [00:00:00.000] the stand-in refuses this model")
        else:
            self.started = True
            return 0
        print("\x1b[1;31mE\x1b[0m \x1b[1;31mCatch exception when init runtime!\x1b[0m", file=sys.stderr)
        return -1

    def get_sdk_version(self):
        return "RKNN VERSION:\n  API: 0.0.1 (stand-in)\n  DRV: 0.0.2\n"

    def inference(self, inputs, data_type=None, data_format=None):
        assert self.started
        assert data_format is None
        assert all(array.flags.c_contiguous and array.dtype != "float64" for array in inputs)
        if FAULT == "no-output":
            print("E RKNN: [00:00:00.000] the stand-in's job timed out")
            return None
        time.sleep(float(os.environ.get("STANDIN_CALL_S", "0.001")))
        means = inputs[0].mean(axis=(1, 2), dtype=np.float32) + (FAULT == "wrong")
        return [means[:, :, None, None]]

    def release(self):
        note("release")
