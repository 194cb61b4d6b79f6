"""Code that uses tf.contrib, run both on TensorFlow 1.15 and with --tf1. Each case builds a graph and names results."""

import importlib
import os
import types

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.contrib import crf, framework, layers, learn, rnn, seq2seq
from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope
from tensorflow.contrib.layers.python.layers import initializers, utils
from tensorflow.contrib.layers.python.layers import layers as layers_file
from tensorflow.contrib.rnn.python.ops.core_rnn_cell import _linear
from tensorflow.contrib.slim.nets import resnet_v1
from tensorflow.contrib.slim.python.slim.nets import inception_v1, inception_v2, inception_v3
from tensorflow.contrib.tensorboard.plugins import projector
from tensorflow.python.eager import context
from tensorflow.python.layers.core import Dense

contrib = tf.contrib
CASES = {}
FOLDER = []
LENGTHS = [5, 1, 3]


def prepare(folder, is_recording):
    FOLDER.append(folder)
    if is_recording:  # 1.15 has these under other names only.
        contrib.nccl = importlib.import_module("tensorflow.python.ops.nccl_ops")
        contrib.tensorboard.plugins = types.SimpleNamespace(projector=projector)
        rnn._linear, layers.utils, slim.layers, slim.utils = _linear, utils, layers_file, utils
        vars(slim.nets).update(inception_v1=inception_v1, inception_v2=inception_v2, inception_v3=inception_v3)


def case(function):
    CASES[function.__name__] = function
    return function


def with_gradients(function):
    function.has_gradients = True
    return case(function)


def numbers(*shape):
    return tf.constant(np.random.normal(size=shape), tf.float32)


def ids(count, *shape):
    return tf.constant(np.random.randint(count, size=shape), tf.int32)


def weights(name, *shape):
    return tf.get_variable(name, shape)


def unknown_size(tensor, known_axes=1):
    return tf.placeholder_with_default(
        tensor, [None] * (tensor.shape.ndims - known_axes) + [*tensor.shape[-known_axes:]]
    )


def each(module, names, *arguments, **options):
    return {name: getattr(module, name)(*arguments, **options) for name in names.split()}


def path(name):
    return os.path.join(FOLDER[0], name)


def error_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__
    return None


# Layers and slim


@with_gradients
def convolutions():
    line, image, volume = numbers(2, 6, 4), numbers(2, 6, 6, 4), numbers(2, 4, 4, 4, 2)
    return {
        **each(layers, "conv1d convolution1d", line, 3, 3),
        **each(layers, "conv2d convolution convolution2d conv2d_transpose convolution2d_transpose", image, 3, 3, 2),
        **each(layers, "conv3d convolution3d conv3d_transpose convolution3d_transpose", volume, 2, 2),
        **each(layers, "separable_conv2d separable_convolution2d", image, 3, 3, 2),
        **each(layers, "conv2d_in_plane convolution2d_in_plane avg_pool2d max_pool2d", image, 2),
        **each(layers, "avg_pool3d max_pool3d", volume, 2),
        "dilated": slim.conv2d(image, 3, [3, 3], rate=2, padding="VALID", activation_fn=None, scope="dilated"),
    }


@with_gradients
def normalizations():
    image = numbers(4, 3, 3, 4)
    results = each(layers, "batch_norm instance_norm layer_norm bias_add flatten softmax spatial_softmax", image)
    for fused in (True, False):
        for index, is_training in enumerate([True, False, tf.placeholder_with_default(True, [])]):
            results["{} {}".format(fused, index)] = layers.batch_norm(
                image, 0.9, scale=True, is_training=is_training, fused=fused
            )
    results["in place"] = layers.batch_norm(image, 0.9, updates_collections=None, scope="in_place")
    results["group"] = layers.group_norm(image, 2)
    results["more"] = [layers.unit_norm(image, 3), layers.maxout(image, 2)]
    results["update"] = tf.group(tf.get_collection(tf.GraphKeys.UPDATE_OPS)[-1])
    return results


@with_gradients
def dense_layers():
    rows = numbers(3, 4)
    sparse = layers.dense_to_sparse(ids(3, 2, 4))
    return {
        **each(layers, "fully_connected linear relu relu6", rows, 5),
        "repeat": layers.repeat(rows, 2, layers.fully_connected, 3, scope="again"),
        "stack": layers.stack(rows, layers.fully_connected, [3, 2], scope="pile"),
        "dropout": [layers.dropout(rows, 0.6), slim.dropout(rows, is_training=tf.placeholder_with_default(False, []))],
        "one_hot": layers.one_hot_encoding(ids(4, 3), 4),
        "sparse": [sparse.indices, sparse.values],
        "embedded": layers.embed_sequence(ids(7, 2, 3), 7, 4, scope="words"),
        "shared": layers.embed_sequence(ids(7, 2, 3), scope="words", reuse=True, unique=True),
        "files": slim.layers.fully_connected(rows, 2, weights_initializer=initializers.xavier_initializer()),
        "utils": [layers.utils.two_element_tuple(3), slim.utils.last_dimension(rows.shape)],
    }


@with_gradients
def initializers_and_regularizers():
    starts = [layers.xavier_initializer(), layers.xavier_initializer(False), layers.xavier_initializer_conv2d()]
    starts += [layers.variance_scaling_initializer(), layers.variance_scaling_initializer(1.0, "FAN_OUT", True)]
    penalties = [layers.l1_regularizer(0.1), layers.l2_regularizer(0.2), layers.l1_l2_regularizer(0.1, 0.3)]
    penalties += [layers.sum_regularizer(penalties[:2]), layers.l2_regularizer(0.0)]
    for index, start in enumerate(starts):
        tf.get_variable("w{}".format(index), [2, 3, 4], initializer=start, regularizer=penalties[index])
    return {"applied": layers.apply_regularization(penalties[1], tf.trainable_variables())}


@case
def summaries():
    rows = tf.identity(numbers(3, 4), "rows")
    tf.add_to_collection(tf.GraphKeys.ACTIVATIONS, tf.nn.relu(rows, "active"))
    tf.add_to_collection("mine", tf.identity(rows, "mine"))
    layers.summarize_activation(tf.nn.relu(rows, "one"))
    layers.summarize_activations()
    layers.summarize_collection("mine")
    layers.summarize_tensor(rows)
    layers.summarize_tensors([tf.reduce_sum(rows, name="total")])
    slim.summaries.add_scalar_summary(tf.constant(1.0), "scalar", "prefix")
    config = contrib.tensorboard.plugins.projector.ProjectorConfig()
    config.embeddings.add().tensor_name = "words"
    projector.visualize_embeddings(tf.summary.FileWriter(path("board")), config)
    with open(path("board/projector_config.pbtxt")) as file:
        return {"tags": [one.op.name for one in tf.get_collection(tf.GraphKeys.SUMMARIES)], "projector": file.read()}


@case
def scopes_and_variables():
    @add_arg_scope
    def scaled(value, factor=1):
        return value * factor

    with framework.arg_scope([scaled], factor=3), slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm):
        results = {"scaled": [scaled(2), framework.has_arg_scope(scaled), slim.add_arg_scope is add_arg_scope]}
        results["conv"] = slim.conv2d(numbers(2, 3, 3, 2), 2, 1, scope="net/conv")
    framework.add_model_variable(framework.variable("plain", [2]))
    framework.model_variable("net/own", [2])
    framework.local_variable([1.0], name="local")
    step = framework.create_global_step()
    results["step"] = [framework.get_global_step() is step, framework.get_or_create_global_step() is step]
    lists = each(framework, "get_variables get_local_variables get_model_variables get_trainable_variables")
    lists.update(each(framework, "get_variables_by_name get_variables_by_suffix", "weights"))
    lists["restore"] = framework.get_variables_to_restore(exclude=["net/conv"])
    lists["filter"] = framework.filter_variables(tf.global_variables(), ["Batch"], ["beta"])
    lists["unique"] = [framework.get_unique_variable("plain")]
    results.update({key: [one.op.name for one in found] for key, found in lists.items()})
    results["sizes"] = slim.model_analyzer.analyze_vars(tf.trainable_variables())
    return results


@case
def checkpoints():
    variable, other = weights("w", 2), weights("other", 2)
    seen = []
    with tf.Session() as session:
        session.run(*framework.assign_from_values({"w": np.array([1, 2])}))
        saved = tf.train.Saver([variable]).save(session, path("own"))
        framework.assign_from_values_fn({"w": np.array([3, 4])})(session)
        seen.append(session.run(variable))
        framework.assign_from_checkpoint_fn(saved, [variable, other], ignore_missing_vars=True)(session)
        session.run(*framework.assign_from_checkpoint(saved, {"w": other}))
        seen.append(session.run([variable, other]))
    with tf.Graph().as_default(), tf.Session() as session:
        restored = weights("restored", 2)
        framework.init_from_checkpoint(saved, {"w": "restored"})
        session.run(tf.global_variables_initializer())
        seen.append(session.run(restored))
    seen += [framework.load_variable(saved, "w"), framework.load_checkpoint(saved).has_tensor("w")]
    return {"seen": seen, "listed": framework.list_variables(saved)}


@case
def small_tools():
    rows = numbers(2, 4)
    with tf.name_scope("outer"):
        scope = framework.get_name_scope()
    proto = contrib.util.make_tensor_proto([[1, 2]])
    with tf.Graph().as_default(), tf.device("/gpu:0"):
        summed = contrib.nccl.all_sum([numbers(2), numbers(2)])
    return {
        **each(framework, "sort argsort", rows, direction="DESCENDING"),
        "cond": framework.smart_cond(True, lambda: rows, lambda: -rows),
        "plain": [scope, framework.is_tensor(rows), framework.nest.flatten({"a": (1, 2)})],
        "spec": framework.TensorSpec([2], tf.int32).shape.as_list(),
        "deprecated": framework.deprecated("2019-01-01", "Do not.")(lambda: 1)(),
        "util": [contrib.util.make_ndarray(proto), contrib.util.constant_value(rows)],
        "nccl": [one.op.type for one in summed],
    }


def variables_of(build):
    """For a network that is too large to save."""
    with tf.Graph().as_default():
        logits, ends = build(tf.zeros([1, 224, 224, 3]))
        return [
            logits.shape.as_list(),
            list(ends),
            [(one.op.name, one.shape.as_list()) for one in tf.global_variables()],
        ]


@case
def large_networks():
    nets = slim.nets
    builders = [nets.vgg.vgg_16, nets.alexnet.alexnet_v2, nets.inception_v1.inception_v1]
    builders += [nets.inception_v2.inception_v2, nets.inception_v3.inception_v3_base, nets.resnet_v1.resnet_v1_50]
    builders += [lambda images: nets.overfeat.overfeat(tf.zeros([1, 231, 231, 3]))]
    with slim.arg_scope(nets.inception.inception_v3_arg_scope()):
        return {"networks": [variables_of(build) for build in builders]}


@with_gradients
def small_resnets():
    images, nets = numbers(2, 16, 16, 3), slim.nets
    with slim.arg_scope(nets.resnet_utils.resnet_arg_scope()):
        first, _ = resnet_v1.resnet_v1(images, [resnet_v1.resnet_v1_block("block", 2, 2, 2)], 3, is_training=False)
        block = nets.resnet_v2.resnet_v2_block("block", 2, 2, 2)
        second, _ = nets.resnet_v2.resnet_v2(images, [block], 3, is_training=False)
    return {"first": first, "second": second}


@case
def training_loops():
    training, seen = contrib.training, []
    for train in ("slim", "training", "layers"):
        with tf.Graph().as_default():
            loss = tf.reduce_sum(tf.square(tf.gather(weights("w", 3, 2), [0, 2]) - 1))
            step, optimizer = tf.train.create_global_step(), tf.train.MomentumOptimizer(0.1, 0.5)
            if train == "slim":
                update = slim.learning.create_train_op(loss, optimizer, clip_gradient_norm=1.0)
                seen.append(slim.learning.train(update, None, number_of_steps=3))
                continue
            if train == "training":
                update = training.create_train_op(
                    loss,
                    optimizer,
                    transform_grads_fn=lambda pairs: training.clip_gradient_norms(
                        training.multiply_gradients(pairs, {"w": 2.0}), 1.0
                    ),
                )
            else:
                update = layers.optimize_loss(
                    loss, step, 0.1, "Adam", clip_gradients=1.0, summaries=layers.OPTIMIZER_SUMMARIES
                )
            folder = path("{}-{}".format(train, tf.__version__))
            seen.append(training.train(update, folder, hooks=[tf.train.StopAtStepHook(3)]))
            newest = next(training.checkpoints_iterator(folder))
            seen.append(tf.train.list_variables(newest))
        with tf.Graph().as_default():
            total, _ = tf.reduce_sum(weights("w", 3, 2)), tf.train.create_global_step()
            hooks = [training.StopAfterNEvalsHook(1)]
            seen.append(training.evaluate_once(newest, eval_ops=total, final_ops=total, hooks=hooks))
        with tf.Graph().as_default():
            total, _ = tf.reduce_sum(weights("w", 3, 2)), tf.train.create_global_step()
            seen.append(slim.evaluation.evaluate_once("", newest, folder, final_op=total))
    return {"seen": seen}


@case
def slim_data():
    with tf.Session() as session:
        picture = session.run(tf.image.encode_png(tf.cast(ids(255, 2, 2, 3), tf.uint8)))
    example = tf.train.Example()
    example.features.feature["image/encoded"].bytes_list.value.append(picture)
    example.features.feature["image/format"].bytes_list.value.append(b"png")
    with tf.python_io.TFRecordWriter(path("records")) as writer:
        writer.write(example.SerializeToString())
    with tf.Graph().as_default(), tf.Session() as session:
        parts = slim.tfexample_decoder
        keys = {key: tf.FixedLenFeature([], tf.string) for key in example.features.feature}
        decoder = parts.TFExampleDecoder(keys, {"image": parts.Image(shape=[2, 2, 3])})
        dataset = slim.dataset.Dataset(path("records"), tf.TFRecordReader, decoder, 1, {})
        images = slim.dataset_data_provider.DatasetDataProvider(dataset).get(["image"])
        batch = slim.prefetch_queue.prefetch_queue([tf.train.batch(images, 2)]).dequeue()
        with slim.queues.QueueRunners(session):
            return {"batch": session.run(batch), "files": len(slim.parallel_reader.get_data_files(path("records")))}


@with_gradients
def losses():
    scores, classes, losses = weights("scores", 4, 3), ids(3, 4), contrib.losses
    labels = tf.one_hot(classes, 3)
    pairs = "absolute_difference hinge_loss log_loss mean_pairwise_squared_error mean_squared_error"
    results = each(losses, pairs + " sigmoid_cross_entropy softmax_cross_entropy", tf.sigmoid(scores), labels)
    results["sparse"] = slim.losses.sparse_softmax_cross_entropy(scores, classes, tf.constant([1.0, 0, 2, 1]))
    results["cosine"] = losses.cosine_distance(scores, labels, 1)
    results["triplet"] = losses.metric_learning.triplet_semihard_loss(tf.constant([0, 0, 1, 1]), scores)
    losses.add_loss(losses.compute_weighted_loss(scores, 0.5))
    results["counts"] = [len(losses.get_losses()), len(losses.get_regularization_losses())]
    results["total"] = losses.get_total_loss(False)
    results["used"] = losses.sparse_softmax_cross_entropy(scores, classes)
    return results


@case
def metrics():
    metrics, guessed, true = contrib.metrics, ids(2, 12), ids(2, 12)
    chance, scores, classes = tf.sigmoid(numbers(12)), numbers(12, 4), tf.cast(ids(4, 12), tf.int64)
    counts = "accuracy false_negatives false_positives precision recall true_negatives true_positives"
    errors = "auc covariance mean_absolute_error mean_squared_error pearson_correlation root_mean_squared_error"

    def streaming(names, *arguments):
        return each(metrics, " ".join("streaming_" + name for name in names.split()), *arguments)

    pairs = {**streaming(counts, guessed, true), **streaming(errors, chance, tf.to_float(true))}
    pairs.update(streaming("concat mean mean_tensor", chance), f1=metrics.f1_score(true, chance))
    pairs.update(streaming("recall_at_k sparse_precision_at_k sparse_recall_at_k", scores, classes, 2))
    pairs.update(streaming("mean_iou", guessed, true, 2))
    values, updates = metrics.aggregate_metric_map(pairs)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        for _ in range(2):
            session.run(updates)
        seen = session.run([values, metrics.aggregate_metrics(pairs["f1"])[0]])
    return {"seen": seen, "accuracy": metrics.accuracy(guessed, true)}


# Recurrent networks

CELLS = {
    "basic": lambda: rnn.MultiRNNCell([rnn.BasicLSTMCell(4), rnn.ResidualWrapper(rnn.BasicRNNCell(4))]),
    "wrapped": lambda: rnn.DeviceWrapper(rnn.DropoutWrapper(rnn.GRUCell(4), output_keep_prob=1.0), "/cpu:0"),
    "lstm": lambda: rnn.LSTMCell(4, use_peepholes=True, num_proj=2),
    "block": lambda: rnn.LSTMBlockCell(4),
    "block_peephole": lambda: rnn.LSTMBlockCell(4, 0.5, 0.4, True),
    "gru_block": lambda: rnn.GRUBlockCell(4),
    "gru_block_2": lambda: rnn.GRUBlockCellV2(4),
    "cudnn_lstm": lambda: contrib.cudnn_rnn.CudnnCompatibleLSTMCell(4),
    "cudnn_gru": lambda: contrib.cudnn_rnn.CudnnCompatibleGRUCell(4),
    "layer_norm": lambda: rnn.LayerNormBasicLSTMCell(4, norm_gain=0.9, norm_shift=0.1),
    "no_norm": lambda: rnn.LayerNormBasicLSTMCell(4, layer_norm=False),
    "nas": lambda: rnn.NASCell(4),
    "nas_projected": lambda: rnn.NASCell(4, 2, True),
    "projections": lambda: rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(rnn.GRUCell(4), 5), 2, tf.tanh),
    "window": lambda: rnn.AttentionCellWrapper(rnn.LSTMCell(4), 3),
    "window_joined": lambda: rnn.AttentionCellWrapper(rnn.GRUCell(4), 2, 3, 5, 6, state_is_tuple=False),
}


def cell_case(make):
    def run():
        sequences, cell = unknown_size(numbers(3, 5, 2)), make()
        steps = tf.unstack(numbers(2, 3, 2))
        results = {"dynamic": tf.nn.dynamic_rnn(cell, sequences, LENGTHS, dtype=tf.float32)}
        results["same cell"] = rnn.static_rnn(cell, steps, dtype=tf.float32, scope="same")
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
            results["reused"] = tf.nn.dynamic_rnn(make(), sequences, dtype=tf.float32)
        results["two"] = rnn.static_rnn(rnn.MultiRNNCell([make(), make()]), steps, dtype=tf.float32, scope="two")
        return results

    run.has_gradients = True
    return run


CASES.update({"cell_" + name: cell_case(make) for name, make in CELLS.items()})


@with_gradients
def other_recurrences():
    class OwnCell(rnn.RNNCell):
        state_size = output_size = 4

        def call(self, inputs, state):
            output = tf.tanh(rnn._linear([inputs, state], 4, True))
            return output, output

    def cells():
        return [rnn.LSTMCell(2), rnn.GRUCell(3)]

    sequences, steps = numbers(3, 5, 2), tf.unstack(numbers(5, 3, 2))
    options = {"dtype": tf.float32, "sequence_length": LENGTHS}
    fused, first = rnn.LSTMBlockFusedCell(4), rnn.LSTMStateTuple(numbers(3, 4), numbers(3, 4))
    pictures = rnn.ConvLSTMCell(2, [4, 4, 2], 3, [3, 3])
    return {
        "own": tf.nn.dynamic_rnn(OwnCell(), sequences, scope="own", **options),
        "both ways": rnn.static_bidirectional_rnn(*cells(), steps, **options),
        "stack": rnn.stack_bidirectional_dynamic_rnn(cells(), cells(), sequences, **options),
        "static stack": rnn.stack_bidirectional_rnn(cells(), cells(), steps, scope="static", **options),
        "fused": [fused(tf.stack(steps), **options), fused(tf.stack(steps), initial_state=first)],
        "reversed": rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(4))(tf.stack(steps), **options),
        "scoped": rnn.LSTMBlockFusedCell(4)(tf.stack(steps), scope="scoped", **options),
        "pictures": tf.nn.dynamic_rnn(pictures, numbers(3, 5, 4, 4, 2), **options),
    }


@with_gradients
def tagging():
    results = {}
    for steps, lengths in ((5, [5, 1, 3, 0]), (1, [1, 1, 1, 1])):
        with tf.variable_scope("steps{}".format(steps)):
            scores, tags, lengths = weights("scores", 4, steps, 3), ids(3, 4, steps), tf.constant(lengths)
            likelihood, transitions = crf.crf_log_likelihood(scores, tags, lengths)
        results[str(steps)] = [
            likelihood,
            crf.crf_decode(scores, transitions, tf.maximum(lengths, 1)),
            crf.crf_log_norm(scores, lengths, transitions),
            crf.crf_sequence_score(scores, tags, lengths, transitions),
            crf.crf_unary_score(tags, lengths, scores),
            crf.crf_binary_score(tags, lengths, transitions),
        ]
    results["viterbi"] = crf.viterbi_decode(np.random.normal(size=(6, 4)), np.random.normal(size=(4, 4)))
    return results


@with_gradients
def sequence_losses():
    logits, targets, mask = weights("logits", 3, 5, 4), ids(4, 3, 5), 0.5 * tf.sequence_mask(LENGTHS, 5, tf.float32)
    choices = [(1, 1, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 0), (0, 0, 1, 1), (0, 0, 1, 0), (0, 0, 0, 1)]
    steps = [tf.unstack(one, axis=1) for one in (logits, targets, mask)]
    legacy, cell = contrib.legacy_seq2seq, rnn.GRUCell(4)
    return {
        "losses": [seq2seq.sequence_loss(logits, targets, mask, *map(bool, choice)) for choice in choices],
        **each(legacy, "sequence_loss sequence_loss_by_example", *steps),
        "not averaged": legacy.sequence_loss(*steps, False, False),
        "decoded": legacy.rnn_decoder(steps[0], numbers(3, 4), cell, lambda output, step: output * step),
    }


def decoded(helper, **options):
    cell = rnn.LSTMCell(4)
    decoder = seq2seq.BasicDecoder(cell, helper, cell.zero_state(3, tf.float32), Dense(6, name="output"))
    outputs, state, lengths = seq2seq.dynamic_decode(decoder, **options)
    assert isinstance(outputs, seq2seq.BasicDecoderOutput)
    assert isinstance(helper, seq2seq.Helper) and isinstance(decoder, seq2seq.Decoder)
    return outputs, state, lengths


@with_gradients
def decoders():
    words, inputs = weights("words", 6, 2), unknown_size(numbers(3, 5, 2))
    own = seq2seq.CustomHelper(
        lambda: (tf.constant([False] * 3), numbers(3, 6)),
        lambda time, outputs, state: tf.argmax(outputs, 1, output_type=tf.int32),
        lambda time, outputs, state, sample_ids: (time >= tf.constant(LENGTHS), outputs, state),
    )
    inferring = seq2seq.InferenceHelper(tf.tanh, [6], tf.float32, numbers(3, 6), lambda sample: sample[:, 0] > 0.2)
    return {
        "training": decoded(seq2seq.TrainingHelper(inputs, LENGTHS)),
        "imputed": decoded(seq2seq.TrainingHelper(numbers(5, 3, 2), LENGTHS, True), impute_finished=True),
        "greedy": decoded(seq2seq.GreedyEmbeddingHelper(words, [0, 1, 2], 3), maximum_iterations=4),
        "cut": decoded(seq2seq.TrainingHelper(inputs, LENGTHS), maximum_iterations=2, output_time_major=True),
        "sampled": decoded(seq2seq.SampleEmbeddingHelper(words, [0, 1, 2], 3, 0.7), maximum_iterations=4),
        "scheduled": decoded(
            seq2seq.ScheduledEmbeddingTrainingHelper(inputs, LENGTHS, words, 0.5), parallel_iterations=1
        ),
        "own": decoded(own, scope="own"),
        "inferring": decoded(inferring, maximum_iterations=4),
    }


def attending(kinds, memory, lengths, **options):
    mechanisms = [kind(4, memory, lengths, *flags) for kind, *flags in kinds]
    assert isinstance(mechanisms[0], seq2seq.AttentionMechanism)
    return seq2seq.AttentionWrapper(rnn.LSTMCell(4), mechanisms if len(kinds) > 1 else mechanisms[0], **options)


@with_gradients
def attention():
    luong, bahdanau, results = seq2seq.LuongAttention, seq2seq.BahdanauAttention, {}
    setups = {
        "luong": ([(luong,)], {}),
        "scaled": ([(luong, True)], {"attention_layer_size": 3, "name": "attention"}),
        "bahdanau": ([(bahdanau,)], {"output_attention": False}),
        "normed": ([(bahdanau, True)], {"attention_layer": Dense(3, name="own")}),
        "several": ([(luong, True), (bahdanau,)], {"attention_layer_size": [2, 3]}),
    }
    for name, (kinds, options) in setups.items():
        with tf.variable_scope(name):
            cell = attending(kinds, unknown_size(numbers(3, 5, 2)), LENGTHS, alignment_history=True, **options)
            state = cell.zero_state(3, tf.float32).clone(cell_state=rnn.LSTMStateTuple(numbers(3, 4), numbers(3, 4)))
            decoder = seq2seq.BasicDecoder(cell, seq2seq.TrainingHelper(numbers(3, 4, 2), [4, 2, 3]), state)
            outputs, state, _ = seq2seq.dynamic_decode(decoder, impute_finished=True)
        assert isinstance(state, seq2seq.AttentionWrapperState)
        history = [array.stack() for array in tf.nest.flatten(state.alignment_history)]
        results[name] = [outputs, state._replace(alignment_history=history)]
    return results


@case
def beam_search():
    results, words = {}, weights("words", 6, 2)
    setups = {"plain": (3, 0.0, 0.0), "long": (3, 0.8, 0.0), "covered": (3, 0.5, 0.4), "wide": (8, 0.0, 0.0)}
    for name, (width, *penalties) in setups.items():
        with tf.variable_scope(name):
            memory, lengths = seq2seq.tile_batch((unknown_size(numbers(3, 5, 2)), tf.constant(LENGTHS)), width)
            cell = attending([(seq2seq.LuongAttention,)], memory, lengths, alignment_history=name == "long")
            first = cell.zero_state(3 * width, tf.float32)
            starts = tf.placeholder_with_default([0, 1, 2], [None]) if name == "plain" else [0, 1, 2]
            decoder = seq2seq.BeamSearchDecoder(cell, words, starts, 3, first, width, Dense(6), *penalties)
            outputs, state, lengths = seq2seq.dynamic_decode(decoder, maximum_iterations=3)  # Later, beams tie.
        assert isinstance(outputs, seq2seq.FinalBeamSearchDecoderOutput)
        assert isinstance(outputs.beam_search_decoder_output, seq2seq.BeamSearchDecoderOutput)
        assert isinstance(state, seq2seq.BeamSearchDecoderState)
        results[name] = [outputs, state, lengths]
    return results


# Optimizers


def optimizer_case(make):
    def run():
        updates = []
        for use_resource in (False, True):
            with tf.variable_scope("resource" if use_resource else "reference", use_resource=use_resource):
                dense, table = weights("dense", 3), weights("table", 4, 3)
            # Linear, because 1.15 may shrink a variable while it still computes the gradient.
            loss = tf.reduce_sum(tf.gather(table, [0, 2, 2]) * numbers(3, 3)) + tf.reduce_sum(dense * numbers(3))
            updates.append(make(contrib.opt).minimize(loss, var_list=[dense, table]))
        return {"update": tf.group(updates)}

    return run


OPTIMIZERS = {
    "adamw": lambda opt: opt.AdamWOptimizer(0.1, 0.05),
    "momentumw": lambda opt: opt.MomentumWOptimizer(0.1, 0.05, 0.9, use_nesterov=True),
    "extended": lambda opt: opt.extend_with_decoupled_weight_decay(tf.train.RMSPropOptimizer)(0.1, learning_rate=0.1),
    "lazy": lambda opt: opt.LazyAdamOptimizer(0.05),
    "nadam": lambda opt: opt.NadamOptimizer(0.05),
}
CASES.update({"optimizer_" + name: optimizer_case(make) for name, make in OPTIMIZERS.items()})


@case
def averages_and_partial_decay():
    first, second, third = weights("first", 3), weights("second", 3), weights("third", 3)
    decaying = contrib.opt.AdamWOptimizer(0.1).minimize(tf.reduce_sum(first - 2 * second), decay_var_list=[first])
    averaging = contrib.opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(0.1), 0.5)
    update = averaging.minimize(tf.reduce_sum(third**2))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(update)
        saved = averaging.swapping_saver().save(session, path("swapped"))
    return {"updates": [decaying, update], "saved": tf.train.load_variable(saved, "third")}


@case
def scipy_optimizer():
    first, second, target = weights("first", 2, 2), weights("second", 2), tf.placeholder(tf.float32)
    loss, seen = tf.reduce_sum((first - target) ** 2) + tf.reduce_sum((second - [1, 2]) ** 2), []
    limits = {"equalities": [second[0] - 3], "inequalities": [1 - second[1]], "method": "SLSQP"}
    for options in ({"options": {"maxiter": 50}}, {"var_to_bounds": {first: (0, [1, 2])}}, limits):
        optimizer, calls = contrib.opt.ScipyOptimizerInterface(loss, **options), []
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            optimizer.minimize(session, {target: 5}, [loss], loss_callback=calls.append)
            seen.append([np.round(value, 2) for value in session.run([first, second])] + calls[:1])
    return {"seen": seen}


# Data, images, sound and distributions


@case
def datasets():
    data, six = contrib.data, tf.data.Dataset.range(6)
    rows = six.map(lambda size: tf.fill([size + 1], size))
    with open(path("table.csv"), "w") as file:
        file.write("a,b\n1,2\n3,4\n")
    changes = [
        data.batch_and_drop_remainder(4),
        data.map_and_batch(lambda x: x * 2, 4, num_parallel_calls=data.AUTOTUNE),
        data.enumerate_dataset(3),
        data.group_by_window(lambda x: x % 2, lambda key, window: window.batch(2), 2),
        data.parallel_interleave(tf.data.Dataset.range, 2),
        data.scan(np.int64(0), lambda total, x: (total + x, total)),
        data.unique(),
        data.ignore_errors(),
    ]
    row_changes = [
        data.padded_batch_and_drop_remainder(4, [None]),
        data.bucket_by_sequence_length(tf.size, [3], [2, 2]),
        data.dense_to_sparse_batch(2, [6]),
        data.unbatch(),
    ]
    made = [six.apply(change) for change in changes] + [rows.apply(change) for change in row_changes]
    made += [data.Counter(2, 3).take(3), data.CsvDataset(path("table.csv"), [0, 0], header=True)]
    made += [data.make_csv_dataset(path("table.csv"), 2, num_epochs=1, shuffle=False)]
    made += [data.choose_from_datasets([six, six.skip(3)], tf.data.Dataset.range(2).repeat(2))]
    made += [six.apply(data.prefetch_to_device("/cpu:0"))]
    shuffled = [six.apply(data.shuffle_and_repeat(6, 2)), data.sample_from_datasets([six, six.skip(3)])]
    return {"made": [contents(one) for one in made], "shuffled": [sorted(contents(one)) for one in shuffled]}


def contents(dataset):
    iterator, found = tf.data.make_initializable_iterator(dataset), []
    element = iterator.get_next()
    with tf.Session() as session:
        session.run(iterator.initializer)
        try:
            while True:
                found.append(session.run(element))
        except tf.errors.OutOfRangeError:
            return found


@case
def tables():
    lookup, words, numbers = contrib.lookup, tf.constant(["b", "z", "a"]), tf.constant([1, 7, 0], tf.int64)
    with open(path("words.txt"), "w") as file:
        file.write("a\nb\n")
    columns = (tf.string, lookup.TextFileIndex.WHOLE_LINE, tf.int64, lookup.TextFileIndex.LINE_NUMBER)
    by_word = [
        lookup.HashTable(lookup.KeyValueTensorInitializer(["a", "b"], [5, 6]), -1),
        lookup.HashTable(lookup.TextFileInitializer(path("words.txt"), *columns), -1, "shared", "named"),
        lookup.index_table_from_file(path("words.txt"), num_oov_buckets=3),
        lookup.index_table_from_tensor(mapping=["a", "b"], default_value=9),
    ]
    by_number = [lookup.index_to_string_table_from_file(path("words.txt"))]
    by_number += [lookup.index_to_string_table_from_tensor(mapping=["a", "b"])]
    changing = lookup.MutableHashTable(tf.string, tf.int64, -1)
    with tf.control_dependencies([changing.insert(words[:2], numbers[:2])]):
        changed = changing.lookup(words)
    with tf.Session() as session:
        session.run(by_word[0].init)
    found = [table.lookup(words) for table in by_word] + [table.lookup(numbers) for table in by_number]
    return {"found": found, "changed": changed}


@with_gradients
def images():
    image, batch = contrib.image, weights("images", 2, 6, 8, 3)
    turn, shift = (
        image.angles_to_projective_transforms(0.4, 6.0, 8.0),
        image.translations_to_projective_transforms([1, 2]),
    )
    matrices = image.flat_transforms_to_matrices(turn)
    return {
        "rotated": [image.rotate(batch, [0.3, -2.0]), image.rotate(batch[0], 0.7, "BILINEAR")],
        "flat": image.rotate(batch[0, :, :, 0], 1.0),
        "bytes": image.rotate(tf.cast(ids(255, 5, 5, 3), tf.uint8), 1.0),
        "shifted": [image.translate(batch, [[1, 2], [-1.5, 0]], "BILINEAR"), image.translate(batch[0], [2, -1])],
        "both": image.transform(batch, image.compose_transforms(turn, shift), "BILINEAR", [4, 5]),
        "matrices": [matrices, image.matrices_to_flat_transforms(2 * matrices)],
    }


@case
def sound():
    signal, wave = contrib.signal, numbers(2, 64)
    spectrum, frames = signal.stft(wave, 16, 8), signal.frame(wave, 16, 8)
    mel = tf.tensordot(tf.abs(spectrum), signal.linear_to_mel_weight_matrix(4, 9), 1)
    return {
        **each(signal, "hamming_window hann_window", 8),
        "back": signal.inverse_stft(spectrum, 16, 8, window_fn=signal.inverse_stft_window_fn(8)),
        "added": signal.overlap_and_add(frames, 8),
        "mfccs": signal.mfccs_from_log_mel_spectrograms(tf.log(mel + 1)),
    }


@with_gradients
def distributions():
    known, centre, positive = contrib.distributions, weights("centre", 2, 3), tf.exp(weights("spread", 2, 3))
    lower = known.fill_triangular(tf.exp(weights("lower", 2, 6)))
    counts, shares = tf.constant([1.0, 2, 1]), tf.constant([0.2, 0.3, 0.5])
    results = {"inverse": known.softplus_inverse(positive)}
    at_points = {
        **{name: (one, shares) for name, one in each(known, "Normal Laplace", centre, positive).items()},
        **{name: (one, shares) for name, one in each(known, "Beta Gamma", positive, 2.0).items()},
        **{name: (one, shares) for name, one in each(known, "Dirichlet Exponential", positive).items()},
        **{name: (one, 1) for name, one in each(known, "Bernoulli Categorical", centre).items()},
        **{name: (one, counts) for name, one in each(known, "Multinomial DirichletMultinomial", 4.0, positive).items()},
        "StudentT": (known.StudentT(3.0, centre, positive), shares),
        "Uniform": (known.Uniform(0.0, 1 + positive), shares),
    }
    results.update({name: one.log_prob(point) for name, (one, point) in at_points.items()})
    normals = [
        known.MultivariateNormalDiag(centre, positive),
        known.MultivariateNormalDiag(centre[0], scale_identity_multiplier=[0.5, 2.0]),
        known.MultivariateNormalDiag(scale_diag=positive[0]),
        known.MultivariateNormalDiag(unknown_size(centre)),
        known.MultivariateNormalTriL(centre, lower),
        known.MultivariateNormalFullCovariance(centre, tf.matmul(lower[0], lower[0], transpose_b=True)),
    ]
    for index, normal in enumerate(normals):
        assert isinstance(normal, known.Distribution)
        measures = each(normal, "mean mode entropy stddev variance covariance batch_shape_tensor event_shape_tensor")
        measures.update(each(normal, "prob log_prob", numbers(4, 2, 3)), sample=normal.sample(4), one=normal.sample())
        results["normal {}".format(index)] = {**measures, "kl": known.kl_divergence(normal, normals[0])}
    values = numbers(3, 4, 6)
    results["percentiles"] = [
        known.percentile(values, q, *options)
        for q in (0, 30, 50.0, 100)
        for options in ((), (2,), ([0, 2], "lower"), (-2, "higher", True))
    ]
    return results


# What needs no graph


@case
def hyperparameters():
    settings = contrib.training.HParams(rate=0.1, size=3, name="a", flag=False, sizes=[1, 2], nothing=None)
    settings.parse("rate=1e-3,size=-4, name=two words,flag=true,sizes=[3, 4,5]").add_hparam("more", (0.5,))
    seen = [settings.values(), str(settings), repr(settings), settings.to_json(sort_keys=True), "size" in settings]
    settings.parse_json('{"rate": 2, "nothing": "x"}').override_from_dict({"sizes": [7]}).del_hparam("more")
    settings.size = 9
    seen += [
        settings.values(),
        settings.get("size"),
        settings.get("absent", 1),
        settings.parse("").parse("flag=0").flag,
    ]
    texts = ["absent=1", "size=1.5", "size=[1]", "sizes=1", "flag=maybe", "size=1,size=2", "size", "sizes[0]=1"]
    errors = [error_of(settings.parse, text) for text in texts] + [error_of(settings.add_hparam, "size", 1)]
    wrong = [("size", 1.5), ("size", "1"), ("name", 1), ("flag", 1), ("rate", True), ("absent", 1)]
    return {"seen": seen, "errors": errors + [error_of(settings.set_hparam, *pair) for pair in wrong]}


@case
def vocabularies():
    texts, seen = ["the cat's well-fed, theCat HTMLPage", "a cat and the dog and the CAT 42 naïve"], []
    for least in (0, 1):
        processor = learn.preprocessing.VocabularyProcessor(8, least)
        rows = list(processor.fit_transform(texts))
        seen += [rows, list(processor.reverse(rows)), len(processor.vocabulary_), processor.vocabulary_._mapping]
    for file in (path("vocabulary"), path("vocabulary" + tf.__version__)):  # The first is the one that 1.15 saved.
        if not os.path.exists(file):
            processor.save(file)
        seen.append(list(learn.preprocessing.VocabularyProcessor.restore(file).transform(["the new dog and"])))
    return {"seen": seen, "modes": [learn.ModeKeys.TRAIN, learn.ModeKeys.EVAL, learn.ModeKeys.INFER]}


@case
def eager():
    tfe = contrib.eager
    with context.eager_mode():

        @tfe.custom_gradient
        def doubled(x):
            return 2 * x, lambda upstream: 5 * upstream

        variable = tfe.Variable(3.0, name="v")
        with tfe.GradientTape() as tape:
            result = doubled(tfe.py_func(tf.square, [variable], tf.float32))
        seen = [tape.gradient(result, variable), *tfe.gradients_function(lambda x: x**2)(3.0)]
        seen += tf.nest.flatten(tfe.value_and_gradients_function(lambda x: x**3)(2.0))
        seen += [tfe.implicit_gradients(lambda: variable**2)()[0][0]]
        seen += [tfe.implicit_value_and_gradients(lambda: variable**2)()[0], *tfe.Iterator(tf.data.Dataset.range(3))]
        saved = tfe.Checkpoint(v=variable).save(path("eager"))
        facts = [tfe.executing_eagerly(), tfe.num_gpus(), tfe.enable_eager_execution.__name__]
        return {"seen": [one.numpy() for one in seen], "facts": facts, "saved": tf.train.list_variables(saved)}


@case
def keras():
    keras = contrib.keras
    options = {"kernel_initializer": keras.initializers.Constant(0.5), "activity_regularizer": keras.regularizers.l2()}
    model = keras.models.Sequential([keras.layers.Dense(2, keras.activations.tanh, name="dense", **options)], "model")
    output = model(numbers(3, 4))
    return {
        "loss": keras.backend.mean(keras.losses.mean_squared_error(output, numbers(3, 2))),
        "arrays": [keras.utils.to_categorical([0, 2]), keras.preprocessing.sequence.pad_sequences([[1], [2, 3]])],
    }


@case
def tpu_operations():
    with contrib.tpu.bfloat16_scope():
        half = tf.get_variable("half", [2], tf.bfloat16)
    optimizer = contrib.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
    with tf.Graph().as_default():  # No CPU can hold this one.
        kind = contrib.tpu.cross_replica_sum(numbers(2)).op.type
    return {
        "half": tf.to_float(half),
        "optimizer": optimizer.get_name(),
        "names": [
            kind,
            contrib.cluster_resolver.TPUClusterResolver.__name__,
        ],
    }


@case
def tpu_estimator_without_a_tpu():
    tpu = contrib.tpu
    inputs = tpu.TPUConfig(2, per_host_input_for_training=tpu.InputPipelineConfig.PER_HOST_V2)
    config = tpu.RunConfig(model_dir=path("estimator" + tf.__version__), tpu_config=inputs)

    def model(features, labels, mode, params):
        loss = tf.reduce_sum(tf.square(layers.layer_norm(layers.linear(features, 3)) - [1, 0, 2]))
        update = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=update)

    def data(params):
        return tf.data.Dataset.from_tensors([1.0, 2.0]).repeat().batch(params["batch_size"])

    estimator = tpu.TPUEstimator(model, config=config, use_tpu=False, train_batch_size=2, eval_batch_size=2)
    estimator.train(data, steps=3)
    return {"result": estimator.evaluate(data, steps=1), "names": estimator.get_variable_names()}
