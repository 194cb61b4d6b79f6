"""The losses of tf.contrib.seq2seq and legacy_seq2seq. The second takes a list with one tensor for each step."""

from typing import Any, List, Optional, Tuple

import tensorflow.compat.v1 as tf

_NOT_ZERO = 1e-12


def sequence_loss(
    logits: tf.Tensor,
    targets: tf.Tensor,
    weights: tf.Tensor,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: Optional[str] = None,
) -> tf.Tensor:
    averaged = [axis for axis, chosen in enumerate([average_across_batch, average_across_timesteps]) if chosen]
    summed = [axis for axis, chosen in enumerate([sum_over_batch, sum_over_timesteps]) if chosen]
    if averaged and summed:
        raise ValueError("sequence_loss takes either average_across_* or sum_over_*. Set the others to False.")
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        rows = tf.reshape(logits, [-1, tf.shape(logits)[2]])
        losses = _weighted_loss(rows, targets, tf.reshape(weights, [-1]), softmax_loss_function)
        losses = tf.reshape(losses, tf.shape(logits)[:2])
        if averaged:
            return tf.div_no_nan(tf.reduce_sum(losses, averaged), tf.reduce_sum(weights, averaged))
        if summed:
            return tf.div_no_nan(tf.reduce_sum(losses, summed), tf.count_nonzero(weights, summed, dtype=losses.dtype))
        return losses


def sequence_loss_by_example(
    logits: List[tf.Tensor],
    targets: List[tf.Tensor],
    weights: List[tf.Tensor],
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: Optional[str] = None,
) -> tf.Tensor:
    if not len(logits) == len(targets) == len(weights):
        raise ValueError("logits, targets and weights must be lists of the same length.")
    with tf.name_scope(name, "sequence_loss_by_example"):
        steps = zip(logits, targets, weights)  # noqa: B905
        total = tf.add_n([_weighted_loss(*step, softmax_loss_function, flatten=False) for step in steps])
        return total / (tf.add_n(weights) + _NOT_ZERO) if average_across_timesteps else total


def loss_of_steps(
    logits: List[tf.Tensor],
    targets: List[tf.Tensor],
    weights: List[tf.Tensor],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: Optional[str] = None,
) -> tf.Tensor:
    with tf.name_scope(name, "sequence_loss"):
        losses = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        total = tf.reduce_sum(losses)
        return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total


def rnn_decoder(
    decoder_inputs: List[tf.Tensor], initial_state: Any, cell: Any, loop_function: Any = None, scope: Any = None
) -> Tuple[List[tf.Tensor], Any]:
    outputs: List[tf.Tensor] = []
    state = initial_state
    with tf.variable_scope(scope or "rnn_decoder"):
        for step, inputs in enumerate(decoder_inputs):
            if step and loop_function:
                with tf.variable_scope("loop_function", reuse=True):
                    inputs = loop_function(outputs[-1], step)
            if step:
                tf.get_variable_scope().reuse_variables()
            output, state = cell(inputs, state)
            outputs.append(output)
    return outputs, state


def _weighted_loss(
    logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor, function: Any, flatten: bool = True
) -> tf.Tensor:
    """legacy_seq2seq gives the user's own function the labels in the shape that they came in."""
    if flatten or function is None:
        labels = tf.reshape(labels, [-1])
    return (function or tf.nn.sparse_softmax_cross_entropy_with_logits)(labels=labels, logits=logits) * weights
