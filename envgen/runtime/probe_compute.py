"""The probe's steps that compute, in operations that every TensorFlow from 1.15 on has."""

import time
from typing import Any, Callable, Dict

import numpy as np
import tensorflow as tf

CPU = "/CPU:0"
SECONDS_PER_RUN = 1.5
BATCH, SIDE, CHANNELS = 32, 32, 64  # Multiples of 8, which Tensor Cores need.


def first_operation(settings: Dict[str, Any]) -> Dict[str, Any]:
    tf.compat.v1.enable_eager_execution()
    tf.config.set_soft_device_placement(False)
    with tf.device(settings["device"]):
        total = tf.reduce_sum(tf.constant([1.0, 2.0]) * 2.0)
    return {"value": float(total), "expected": 6.0}


def agreement(settings: Dict[str, Any]) -> Dict[str, Any]:
    random = np.random.RandomState(0)
    matrix, images, filters = (
        random.randn(*shape).astype("float32") for shape in [(256, 256), (8, 32, 32, 8), (3, 3, 8, 16)]
    )
    operations: Dict[str, Callable[[], Any]] = {
        "matrix product": lambda: tf.matmul(matrix, matrix),
        "convolution": lambda: tf.nn.conv2d(images, filters, strides=1, padding="SAME"),
    }
    results = {}
    for name, operation in operations.items():
        with tf.device(CPU):
            expected = operation().numpy()
        with tf.device(settings["device"]):
            tensor = operation()
        actual = tensor.numpy()
        finite = bool(np.isfinite(actual).all())
        error = float(np.abs(actual - expected).max() / np.abs(expected).max()) if finite else None
        results[name] = {"placed": tensor.device.endswith(settings["device"][1:]), "finite": finite, "error": error}
    return {"operations": results}


def training(settings: Dict[str, Any]) -> Dict[str, Any]:
    tf.config.set_soft_device_placement(True)  # Shapes and counters have no GPU kernels.
    runs = {"cpu": _train(CPU, tf.float32), "float32": _train(settings["device"], tf.float32)}
    if settings["mixed"]:
        runs["mixed_float16"] = _train(settings["device"], tf.float16)
    return {"runs": runs}


def _train(device: str, dtype: Any) -> Dict[str, Any]:
    """As Keras' mixed_float16 does, this computes in `dtype` and keeps the weights and the loss in float32."""
    random = np.random.RandomState(0)
    with tf.device(device):
        images = tf.identity(random.randn(BATCH, SIDE, SIDE, CHANNELS).astype("float32"))
        weights = [tf.Variable(0.04 * random.randn(3, 3, CHANNELS, CHANNELS).astype("float32")) for _ in range(3)]

        def step() -> Any:
            with tf.GradientTape() as tape:
                layer = tf.cast(images, dtype)
                for weight in weights:
                    layer = tf.nn.relu(tf.nn.conv2d(layer, tf.cast(weight, dtype), strides=1, padding="SAME"))
                loss = tf.reduce_mean(tf.square(tf.cast(layer, tf.float32) - 1.0))
            for weight, gradient in zip(weights, tape.gradient(loss, weights)):  # noqa: B905
                weight.assign_sub(0.01 * gradient)
            return loss

        compiled = tf.function(step, autograph=False)
        first = last = float(compiled())  # Not timed: it builds the graph and tunes cuDNN.
        start, steps = time.monotonic(), 0
        while not steps or time.monotonic() - start < SECONDS_PER_RUN:
            last = float(compiled())
            steps += 1
    return {"steps_per_second": steps / (time.monotonic() - start), "learned": bool(np.isfinite(last) and last < first)}
