"""tf.contrib.crf: a linear chain of tags. Scores are [batch, time, tags], and a transition is [from, to]."""

from typing import Any, List, Optional, Tuple

import numpy as np
import tensorflow.compat.v1 as tf


def crf_unary_score(tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
    return _sum_up_to(tf.gather(inputs, tag_indices, batch_dims=2), sequence_lengths)


def crf_binary_score(tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: tf.Tensor) -> tf.Tensor:
    pairs = tf.stack([tag_indices[:, :-1], tag_indices[:, 1:]], axis=2)
    return _sum_up_to(tf.gather_nd(transition_params, pairs), sequence_lengths - 1)


def crf_sequence_score(
    inputs: tf.Tensor, tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: tf.Tensor
) -> tf.Tensor:
    of_tags = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return of_tags + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def crf_log_norm(inputs: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: tf.Tensor) -> tf.Tensor:
    """The logarithm of the sum over all paths."""
    totals = _forward(inputs, sequence_lengths, transition_params, tf.reduce_logsumexp)[-1]
    return tf.reduce_logsumexp(totals, 1) * tf.cast(tf.greater(sequence_lengths, 0), totals.dtype)


def crf_log_likelihood(
    inputs: tf.Tensor,
    tag_indices: tf.Tensor,
    sequence_lengths: tf.Tensor,
    transition_params: Optional[tf.Tensor] = None,
) -> Tuple[tf.Tensor, tf.Tensor]:
    if transition_params is None:
        tags = int(inputs.shape[2])
        transition_params = tf.get_variable("transitions", [tags, tags])
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: tf.Tensor, transition_params: tf.Tensor, sequence_length: tf.Tensor
) -> Tuple[tf.Tensor, tf.Tensor]:
    """The best path of each sequence, with 0 after its end, and the path's score."""
    lengths = tf.cast(sequence_length, tf.int32)
    best = _forward(potentials, lengths, transition_params, tf.reduce_max)

    def step_back(next_tags: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        onward = tf.gather(tf.transpose(transition_params), next_tags)
        scores = tf.where(time < lengths - 1, best[time] + onward, best[time])
        return tf.argmax(scores, 1, output_type=tf.int32)

    times = tf.range(tf.shape(best)[0])
    tags = tf.transpose(tf.scan(step_back, times, tf.zeros_like(lengths), reverse=True))
    tags *= tf.sequence_mask(lengths, tf.size(times), tf.int32)
    tags.set_shape(potentials.shape[:2])
    return tags, tf.reduce_max(best[-1], 1)


def viterbi_decode(score: Any, transition_params: Any) -> Tuple[List[int], float]:
    """As crf_decode, for one sequence in NumPy."""
    best, origins = score[0], []
    for row in score[1:]:
        paths = best[:, np.newaxis] + transition_params
        origins.append(paths.argmax(0))
        best = row + paths.max(0)
    tags = [best.argmax()]
    for origin in reversed(origins):
        tags.append(origin[tags[-1]])
    return tags[::-1], best.max()


def _sum_up_to(scores: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(scores * tf.sequence_mask(lengths, tf.shape(scores)[1], scores.dtype), 1)


def _forward(scores: tf.Tensor, lengths: tf.Tensor, transitions: tf.Tensor, combine: Any) -> tf.Tensor:
    """For each time, the combined score of the paths that end in each tag. It stays as it is after a sequence ends."""
    by_time = tf.transpose(scores, [1, 0, 2])
    lengths = tf.cast(lengths, tf.int32)

    def step(so_far: tf.Tensor, item: Tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        time, row = item
        longer = row + combine(tf.expand_dims(so_far, 2) + transitions, 1)
        return tf.where(tf.logical_and(time > 0, time < lengths), longer, so_far)

    return tf.scan(step, (tf.range(tf.shape(by_time)[0]), by_time), by_time[0])
