"""tf.contrib.seq2seq's decoding loop, and the decoder that takes one token at each step."""

from typing import Any, NamedTuple, Optional, Tuple

import tensorflow.compat.v1 as tf

from .helpers import swap_batch_and_time

_each = tf.nest.map_structure


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class Decoder:
    """A subclass has `batch_size`, `output_size`, `output_dtype`, `initialize` and `step`."""

    @property
    def tracks_own_finished(self) -> bool:
        return False

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Tuple[Any, Any]:
        return outputs, final_state


class BasicDecoder(Decoder):
    def __init__(self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None) -> None:
        self._cell, self._helper, self._initial_state, self._output_layer = cell, helper, initial_state, output_layer

    @property
    def batch_size(self) -> tf.Tensor:
        return self._helper.batch_size

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        dtype = tf.nest.flatten(self._initial_state)[0].dtype
        return BasicDecoderOutput(_each(lambda _: dtype, self._rnn_output_size()), self._helper.sample_ids_dtype)

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        with_batch = _each(lambda size: tf.TensorShape([None]).concatenate(size), self._cell.output_size)
        return _each(lambda shape: shape[1:], self._output_layer.compute_output_shape(with_batch))

    def initialize(self, name: Optional[str] = None) -> Any:
        return (*self._helper.initialize(), self._initial_state)

    def step(self, time: Any, inputs: Any, state: Any, name: Optional[str] = None) -> Any:
        outputs, state = self._cell(inputs, state)
        if self._output_layer is not None:
            outputs = self._output_layer(outputs)
        ids = self._helper.sample(time=time, outputs=outputs, state=state)
        finished, inputs, state = self._helper.next_inputs(time=time, outputs=outputs, state=state, sample_ids=ids)
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> Tuple[Any, Any, tf.Tensor]:
    """Steps until every sequence has ended. Returns the outputs, the last state and the lengths."""

    def new_array(size: Any, dtype: tf.DType) -> tf.TensorArray:
        batch_size = tf.get_static_value(tf.convert_to_tensor(decoder.batch_size))
        shape = None if isinstance(size, tf.Tensor) else tf.TensorShape([batch_size]).concatenate(size)
        return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

    def is_unfinished(time: Any, arrays: Any, state: Any, inputs: Any, finished: Any, lengths: Any) -> tf.Tensor:
        return tf.logical_not(tf.reduce_all(finished))

    def step(time: Any, arrays: Any, state: Any, inputs: Any, finished: Any, lengths: Any) -> Any:
        outputs, next_state, inputs, next_finished = decoder.step(time, inputs, state)
        if not decoder.tracks_own_finished:
            next_finished = tf.logical_or(next_finished, finished)
        lengths = tf.where(finished, lengths, tf.fill(tf.shape(lengths), time + 1))
        if impute_finished:
            outputs = _each(lambda output: tf.where(finished, tf.zeros_like(output), output), outputs)
            next_state = _each(lambda old, new: _kept_where(finished, old, new), state, next_state)
        arrays = _each(lambda array, output: array.write(time, output), arrays, outputs)
        return time + 1, arrays, next_state, inputs, next_finished, lengths

    with tf.variable_scope(scope, "decoder"):
        finished, inputs, state = decoder.initialize()
        arrays = _each(new_array, decoder.output_size, decoder.output_dtype)
        _, arrays, state, _, _, lengths = tf.while_loop(
            is_unfinished,
            step,
            (tf.constant(0), arrays, state, inputs, finished, tf.zeros_like(finished, tf.int32)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs, state = decoder.finalize(_each(lambda array: array.stack(), arrays), state, lengths)
        return outputs if output_time_major else _each(swap_batch_and_time, outputs), state, lengths


def _kept_where(finished: tf.Tensor, old: Any, new: Any) -> Any:
    """An array or a counter is not kept for each sequence, so it goes on."""
    if isinstance(old, tf.TensorArray) or old.shape.ndims == 0:
        return new
    new.set_shape(old.shape)
    return tf.where(finished, old, new)
