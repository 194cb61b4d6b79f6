"""tf.contrib.seq2seq's beam search. The cell sees [batch * beams, ...], and all else is [batch, beams, ...]."""

import math
from typing import Any, NamedTuple, Optional, Tuple

import tensorflow.compat.v1 as tf

from .attention import AttentionWrapperState
from .decoder import Decoder
from .helpers import embedder

_each = tf.nest.map_structure


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def tile_batch(t: Any, multiplier: int, name: Optional[str] = None) -> Any:
    def repeat_rows(values: Any) -> tf.Tensor:
        values = tf.convert_to_tensor(values)
        repeated = tf.gather(values, tf.range(tf.shape(values)[0] * multiplier) // multiplier)
        repeated.set_shape([tf.Dimension(values.shape[0]) * multiplier, *values.shape[1:]])
        return repeated

    with tf.name_scope(name, "tile_batch"):
        return _each(repeat_rows, t)


class BeamSearchDecoder(Decoder):
    """The penalties are those of Wu and others, "Google's Neural Machine Translation System"."""

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        self._cell, self._embedding_fn, self._output_layer = cell, embedder(embedding), output_layer
        self._start_tokens = tf.convert_to_tensor(start_tokens, tf.int32)
        self._end_token = tf.convert_to_tensor(end_token, tf.int32)
        self._batch_size, self._beam_width = tf.size(start_tokens), beam_width
        self._length_penalty_weight, self._coverage_penalty_weight = length_penalty_weight, coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._initial_cell_state = _each(self._split, initial_state)

    @property
    def batch_size(self) -> tf.Tensor:
        return self._batch_size

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(*[tf.TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(tf.nest.flatten(self._initial_cell_state)[0].dtype, tf.int32, tf.int32)

    def initialize(self, name: Optional[str] = None) -> Any:
        # All beams are alike at first, so only one of them may go on.
        first = tf.zeros([self._batch_size], tf.int32)
        finished = tf.one_hot(first, self._beam_width, False, True)
        log_probs = tf.one_hot(first, self._beam_width, 0.0, -math.inf)
        log_probs = tf.cast(log_probs, self.output_dtype.scores)
        attended = ()
        if self._coverage_penalty_weight != 0:
            attended = _attention_in(self._initial_cell_state)
        state = BeamSearchDecoderState(
            self._initial_cell_state, log_probs, finished, tf.zeros_like(finished, tf.int64), attended
        )
        return finished, self._embedding_fn(tf.tile(self._start_tokens[:, None], [1, self._beam_width])), state

    def step(self, time: Any, inputs: Any, state: BeamSearchDecoderState, name: Optional[str] = None) -> Any:
        logits, cell_state = self._cell(_each(self._join, inputs), _each(self._join, state.cell_state))
        logits, cell_state = self._split(logits), _each(self._split, cell_state)
        if self._output_layer is not None:
            logits = self._output_layer(logits)

        # Each beam with each token. A beam that has ended can only repeat the end, at no cost.
        tokens = tf.shape(logits)[-1]
        is_end = tf.equal(tf.range(tokens), self._end_token)
        only_end = tf.cast(~is_end, logits.dtype) * logits.dtype.min
        has_ended = state.finished[:, :, None]
        log_probs = state.log_probs[:, :, None] + tf.where_v2(has_ended, only_end, tf.nn.log_softmax(logits))
        lengths = state.lengths[:, :, None] + tf.cast(~has_ended & ~is_end, tf.int64)
        scores = log_probs / ((5 + tf.cast(lengths, logits.dtype)) / 6) ** self._length_penalty_weight
        attended = state.accumulated_attention_probs
        if self._coverage_penalty_weight != 0:
            attended += _attention_in(cell_state) * tf.cast(~has_ended, logits.dtype)
            covered = tf.where(attended > 0, tf.minimum(attended, 1), tf.ones_like(attended))
            penalty = self._coverage_penalty_weight * tf.reduce_sum(tf.log(covered), 2, keepdims=True)
            scores += penalty * tf.cast(has_ended, logits.dtype)

        scores, best = tf.nn.top_k(tf.reshape(scores, [self._batch_size, -1]), self._beam_width)
        for chosen in (scores, best):
            chosen.set_shape(state.finished.shape)
        parents, ids = best // tokens, best % tokens

        def of_parents(values: Any) -> Any:
            return _of_beams(values, parents) if _has_beams(values) else values

        had_ended = of_parents(state.finished)
        state = BeamSearchDecoderState(
            cell_state=_each(of_parents, cell_state),
            log_probs=_of_beams(tf.reshape(log_probs, [self._batch_size, -1]), best),
            finished=had_ended | tf.equal(ids, self._end_token),
            lengths=of_parents(state.lengths) + tf.cast(~had_ended, tf.int64),
            accumulated_attention_probs=_each(of_parents, attended),
        )
        return BeamSearchDecoderOutput(scores, ids, parents), state, self._embedding_fn(ids), state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Tuple[Any, Any]:
        """Follows each beam back through its parents. After its first end, a beam holds only ends."""
        parents = outputs.parent_ids
        last = tf.zeros_like(parents[0]) + tf.range(self._beam_width)
        earlier = tf.scan(lambda beams, row: _of_beams(row, beams), parents, last, reverse=True)
        beams = tf.concat([earlier[1:], last[None]], 0)  # For each time, where each of the last beams was.
        ids = tf.gather(outputs.predicted_ids, beams, batch_dims=2)
        has_ended = tf.cumsum(tf.cast(tf.equal(ids, self._end_token), tf.int32)) > 0
        ids = tf.ensure_shape(tf.where_v2(has_ended, self._end_token, ids), parents.shape)

        def in_order(values: Any) -> Any:
            if not isinstance(values, tf.TensorArray):
                return values
            stacked = values.stack()
            by_beam = tf.reshape(stacked, tf.concat([tf.shape(beams), [-1]], 0))
            return tf.reshape(tf.gather(by_beam, beams, batch_dims=2), tf.shape(stacked))

        if self._reorder_tensor_arrays:
            final_state = final_state._replace(cell_state=_each(in_order, final_state.cell_state))
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state

    def _split(self, values: Any) -> Any:
        if not _has_beams(values):
            return values
        split = tf.reshape(values, tf.concat([[self._batch_size, self._beam_width], tf.shape(values)[1:]], 0))
        split.set_shape([tf.get_static_value(self._batch_size), self._beam_width, *values.shape[1:]])
        return split

    def _join(self, values: Any) -> Any:
        if not _has_beams(values):
            return values
        joined = tf.reshape(values, tf.concat([[self._batch_size * self._beam_width], tf.shape(values)[2:]], 0))
        joined.set_shape([None, *values.shape[2:]])
        return joined


def _has_beams(values: Any) -> bool:
    """False for an array over time, and for a counter."""
    return not isinstance(values, tf.TensorArray) and values.shape.ndims != 0


def _of_beams(values: tf.Tensor, beams: tf.Tensor) -> tf.Tensor:
    chosen = tf.gather(values, beams, batch_dims=1)
    chosen.set_shape(beams.shape.concatenate(values.shape[2:]))
    return chosen


def _attention_in(cell_state: Any) -> tf.Tensor:
    """The mean of the alignments in a cell's state, or in the states of its layers."""
    layers = [cell_state] if isinstance(cell_state, AttentionWrapperState) else cell_state
    found = tf.nest.flatten([layer.alignments for layer in layers if isinstance(layer, AttentionWrapperState)])
    if not found:
        raise ValueError("coverage_penalty_weight needs a cell with attention.")
    return tf.add_n(found) / len(found)
