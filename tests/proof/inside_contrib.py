"""Runs the cases of inside_contrib_cases.py. Usage: record|compare FOLDER [CASE...]

`record` runs on TensorFlow 1.15, and leaves each case's checkpoint and results in the folder. `compare` runs with
--tf1: it loads those checkpoints, and reports each difference, and each name of the table that no case has used.
"""

import inspect
import json
import os
import pickle
import runpy
import sys
import traceback

import inside_contrib_cases as cases
import numpy as np
import tensorflow as tf
from tensorflow.python.framework import random_seed

TABLE = runpy.run_path(os.path.join(os.path.dirname(__file__), "../../envgen/runtime/contrib/names.py"))
NAMES = [part + "." + name for part in TABLE["MATCHES"] for name in TABLE["names_of"](part)]
COLLECTIONS = ["trainable_variables", "model_variables", "local_variables", "moving_average_variables"]
RUNS = 3  # Optimizers and metrics show their state from the second on.


def outcome_of(case, checkpoint, is_recording):
    """All that a user could see of it. What is no tensor is taken as it is."""
    np.random.seed(0)
    with tf.Graph().as_default(), tf.Session() as session:
        results = case()
        nodes = {key: value for key, value in results.items() if is_node(value)}
        outcome = {key: plain(value) for key, value in results.items() if key not in nodes}
        variables = {variable.op.name: variable for variable in tf.global_variables()}
        outcome["variables"] = sorted((name, one.shape.as_list()) for name, one in variables.items())
        for name in COLLECTIONS:
            outcome[name] = sorted(variable.op.name for variable in tf.get_collection(name))
        outcome["updates"] = len(tf.get_collection(tf.GraphKeys.UPDATE_OPS))
        outcome["ranks"] = [tensor.shape.ndims for tensor in tensors_in(nodes)]
        nodes["penalty"] = tf.losses.get_regularization_loss()
        if getattr(case, "has_gradients", False):
            nodes["gradients"] = gradients_of(nodes)

        session.run([tf.global_variables_initializer(), tf.local_variables_initializer(), tf.tables_initializer()])
        outcome["first values"] = plain(session.run(variables))
        if variables and is_recording:
            for variable in tf.trainable_variables():
                value = session.run(variable)
                variable.load(value + np.random.normal(0, 0.3, value.shape), session)
            tf.train.Saver().save(session, checkpoint, write_meta_graph=False, write_state=False)
        elif variables:
            tf.train.Saver().restore(session, checkpoint)
        for run in range(RUNS):
            outcome["run {}".format(run)] = plain(session.run(nodes))
        outcome["last values"] = plain(session.run(variables))
    return outcome


def is_node(value):
    return any(tf.is_tensor(one) or isinstance(one, tf.Operation) for one in tf.nest.flatten(value))


def tensors_in(nodes):
    return [one for one in tf.nest.flatten(nodes) if isinstance(one, tf.Tensor)]


def gradients_of(nodes):
    total = sum(tf.reduce_sum(tf.sin(one)) for one in tensors_in(nodes) if one.dtype == tf.float32)
    gradients = {variable.op.name: tf.gradients(total, variable)[0] for variable in tf.trainable_variables()}
    return {name: tf.convert_to_tensor(one) for name, one in gradients.items() if one is not None}


def plain(value):
    """Lists and dicts only, for the two sides have other Pythons and other NumPys."""
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(one) for one in value]
    return value.tolist() if hasattr(value, "tolist") else value


def differences(old, new, where):
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from differences(old[key], new[key], "{} / {}".format(where, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index in range(len(old)):
            for difference in differences(old[index], new[index], "{}[{}]".format(where, index)):
                yield difference
                return
    elif isinstance(old, float) and isinstance(new, float):
        if not (abs(old - new) <= 5e-4 * max(1, abs(old)) or repr(old) == repr(new)):
            yield "{}: {} became {}".format(where, old, new)
    elif old != new:
        yield "{}: {!s:.600} became {!s:.600}".format(where, old, new)


def value_of(name):
    value = tf.contrib
    for word in name.split("."):
        value = getattr(value, word)
    return value


def parameters_of(name):
    """Those that can be given by position, each with its default if that is a plain one."""
    value = value_of(name)
    if not callable(value):
        return []
    named = named_parameters(value)
    if not named and inspect.isclass(value):  # A metaclass may hide them.
        named = named_parameters(value.__init__)[1:]
    return [[one.name, one.default if isinstance(one.default, (int, float, str)) else None] for one in named]


def named_parameters(function):
    parameters = inspect.signature(inspect.unwrap(function)).parameters.values()
    return [one for one in parameters if one.kind == one.POSITIONAL_OR_KEYWORD]


def unused_names():
    """A part of the stand-in keeps each name that was looked up in it."""
    used = {TABLE["find"]("tensorflow.contrib." + name) for name in NAMES if was_looked_up(name)}
    return [name for name in NAMES if TABLE["find"]("tensorflow.contrib." + name) not in used]


def was_looked_up(name):
    part, _, last = name.rpartition(".")
    return last in vars(value_of(part))


def main(mode, folder, *chosen):
    tf.logging.set_verbosity(tf.logging.ERROR)
    random_seed.get_seed = lambda seed: (1, 2)  # Each random operation then draws the same on both sides.
    is_recording = mode == "record"
    cases.prepare(folder, is_recording)
    faults, skipped = [], []

    def check(name, measure):
        path = os.path.join(folder, name + ".pickle")
        try:
            outcome = measure()
        except Exception as error:
            if "has no match in this TensorFlow" in str(error):
                skipped.append(name)
            else:
                faults.append("{}: {}".format(name, traceback.format_exc()[-1500:]))
            return
        with open(path, "wb" if is_recording else "rb") as file:
            if is_recording:
                pickle.dump(outcome, file, 2)
            else:
                faults.extend(differences(*measure.align(pickle.load(file), outcome), name))

    names = chosen or list(cases.CASES)
    for name in names:
        check(name, Case(name, os.path.join(folder, name), is_recording))
    if not chosen:
        if not is_recording:
            faults += ["no case uses " + name for name in unused_names() if not (skipped and name.startswith("tpu."))]
        for name in NAMES:
            check(name, Signature(name))
    report = {"cases": len(names), "names": len(NAMES), "skipped": skipped, "faults": faults}
    print("\nRESULT " + json.dumps(report), flush=True)


class Case:
    def __init__(self, name, checkpoint, is_recording):
        self.arguments = cases.CASES[name], checkpoint, is_recording

    def __call__(self):
        return outcome_of(*self.arguments)

    def align(self, old, new):
        return old, new


class Signature:
    def __init__(self, name):
        self.name = name

    def __call__(self):
        return parameters_of(self.name)

    def align(self, old, new):
        """New parameters at the end harm no old call."""
        return old, new[: len(old)]


if __name__ == "__main__":
    main(*sys.argv[1:])
