"""Runs inside a generated environment, on Python 3.6 and later: `inside_checks.py CHECK...` prints a line for each."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf

PTX = ".version 6.0\n.target sm_35\n.address_size 64\n.visible .entry nothing() { ret; }\n"


def gpus() -> int:
    return len(tf.config.experimental.list_physical_devices("GPU"))


def libdevice() -> bool:
    folder = re.search(r'--xla_gpu_cuda_data_dir=(?:"(.*?)"|(\S+))', os.environ["XLA_FLAGS"])
    return os.path.getsize(os.path.join(folder.group(1) or folder.group(2), "nvvm", "libdevice", "libdevice.10.bc")) > 0


def ptxas() -> bool:
    program = shutil.which("ptxas")
    assert program.startswith(sys.prefix), program
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = os.path.join(folder, "nothing.ptx"), os.path.join(folder, "nothing.cubin")
        with open(source, "w") as file:
            file.write(PTX)
        subprocess.check_call([program, "-arch=sm_" + os.environ["SIM_CC"].replace(".", ""), source, "-o", cubin])
        with open(cubin, "rb") as file:
            return file.read(4) == b"\x7fELF"


def libraries_are_own() -> bool:
    with open("/proc/self/maps") as maps:
        paths = set(re.findall(r"/\S*/lib(?:cudart|cublas|cufft|curand|cusolver|cusparse|cudnn)\S*", maps.read()))
    return len(paths) >= 7 and all(path.startswith(os.path.realpath(sys.prefix)) for path in paths)


def trains() -> bool:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            layers.Conv2D(4, 3, activation="relu", input_shape=(8, 8, 1)),
            layers.Reshape((6, 24)),
            layers.LSTM(8),
            layers.Dense(1),
        ]
    )
    model.compile(optimizer="adam", loss=tf.keras.losses.MeanSquaredError())
    images = np.random.RandomState(0).rand(64, 8, 8, 1).astype("float32")
    losses = model.fit(images, images.mean(axis=(1, 2)) + 1, epochs=5, batch_size=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0], losses
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        model.save(path)
        loaded = tf.keras.models.load_model(path, compile=False)
    return bool(np.allclose(model.predict(images), loaded.predict(images), atol=1e-5))


for check in sys.argv[1:]:
    print("\nRESULT " + json.dumps({check: globals()[check]()}), flush=True)
