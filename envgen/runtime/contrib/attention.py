"""tf.contrib.seq2seq's attention over a memory, [batch, time, features]."""

import math
from typing import Any, NamedTuple, Optional, Tuple

import tensorflow.compat.v1 as tf


class AttentionMechanism:
    """A subclass has `values`, `alignments_size`, `initial_alignments` and `initial_state`, and can be called."""


class _Attention(AttentionMechanism):
    def __init__(
        self, units: int, memory: Any, lengths: Any, probability_fn: Any, mask_value: Any, dtype: Any, own_keys: Any
    ) -> None:
        self._num_units, self.dtype = units, dtype or tf.float32
        self._lengths, self._softmax = lengths, probability_fn or tf.nn.softmax
        self._mask_value = -math.inf if mask_value is None else mask_value
        self.values = tf.convert_to_tensor(memory)
        if lengths is not None:
            self.values *= tf.sequence_mask(lengths, tf.shape(memory)[1], self.values.dtype)[:, :, None]
        self.memory_layer = tf.layers.Dense(units, use_bias=False, name="memory_layer", dtype=self.dtype)
        self.keys = self.memory_layer(self.values)
        if own_keys:
            self.keys, self.values = own_keys(self.keys, self.values)
        self.batch_size = _size(self.keys, 0)
        self.alignments_size = self.state_size = _size(self.keys, 1)

    def initial_alignments(self, batch_size: Any, dtype: tf.DType) -> tf.Tensor:
        return tf.zeros([batch_size, self.alignments_size], dtype)

    initial_state = initial_alignments

    def _probability_fn(self, scores: tf.Tensor, state: Any) -> tf.Tensor:
        if self._lengths is not None:
            is_inside = tf.sequence_mask(self._lengths, tf.shape(scores)[1])
            scores = tf.where(is_inside, scores, self._mask_value * tf.ones_like(scores))
        return self._softmax(scores)


def _size(values: tf.Tensor, axis: int) -> Any:
    return tf.dimension_value(values.shape[axis]) or tf.shape(values)[axis]


class LuongAttention(_Attention):
    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "LuongAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._scale = scale

    def __call__(self, query: tf.Tensor, state: Any) -> Tuple[tf.Tensor, tf.Tensor]:
        with tf.variable_scope(None, "luong_attention", [query]):
            scores = tf.matmul(self.keys, query[:, :, None])[:, :, 0]
            if self._scale:
                scores *= tf.get_variable("attention_g", [], query.dtype, tf.ones_initializer())
        alignments = self._probability_fn(scores, state)
        return alignments, alignments


class BahdanauAttention(_Attention):
    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "BahdanauAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self.query_layer = tf.layers.Dense(num_units, use_bias=False, name="query_layer", dtype=self.dtype)
        self._normalize = normalize

    def __call__(self, query: tf.Tensor, state: Any) -> Tuple[tf.Tensor, tf.Tensor]:
        units, dtype = self._num_units, query.dtype
        with tf.variable_scope(None, "bahdanau_attention", [query]):
            hidden = self.keys + self.query_layer(query)[:, None]
            weights = tf.get_variable("attention_v", [units], dtype)
            if self._normalize:
                length = tf.get_variable("attention_g", [], dtype, tf.constant_initializer(math.sqrt(1 / units)))
                weights = length * weights / tf.norm(weights)
                hidden += tf.get_variable("attention_b", [units], dtype, tf.zeros_initializer())
        alignments = self._probability_fn(tf.reduce_sum(weights * tf.tanh(hidden), 2), state)
        return alignments, alignments


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> "AttentionWrapperState":
        """With some fields replaced. They keep what is known of their shapes, as a loop demands."""

        def shaped_like(old: Any, new: Any) -> Any:
            if isinstance(old, tf.Tensor) and isinstance(new, tf.Tensor):
                return tf.ensure_shape(new, old.shape)
            return new

        return tf.nest.map_structure(shaped_like, self, self._replace(**kwargs))  # type: ignore[no-any-return]


def _attend(mechanism: Any, query: tf.Tensor, state: Any, layer: Any) -> Tuple[tf.Tensor, tf.Tensor, Any]:
    alignments, state = mechanism(query, state=state)
    context = tf.matmul(alignments[:, None], mechanism.values)[:, 0]
    return context if layer is None else layer(tf.concat([query, context], 1)), alignments, state


class AttentionWrapper(tf.nn.rnn_cell.RNNCell):  # type: ignore[misc]
    """With a list of mechanisms, the fields of the state that belong to one are tuples."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Any = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: Optional[str] = None,
        attention_layer: Any = None,
        attention_fn: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self._is_multi = isinstance(attention_mechanism, (list, tuple))
        self._attention_mechanisms = mechanisms = tf.nest.flatten(attention_mechanism)
        layers = [None] * len(mechanisms) if attention_layer is None else tf.nest.flatten(attention_layer)
        if attention_layer_size is not None:
            options = {"use_bias": False, "name": "attention_layer", "dtype": mechanisms[0].dtype}
            layers = [tf.layers.Dense(size, **options) for size in tf.nest.flatten(attention_layer_size)]
        if len(layers) != len(mechanisms):
            raise ValueError("AttentionWrapper needs one attention layer for each attention mechanism.")
        self._cell, self._attention_layers = cell, layers
        self._attention_layer_size = sum(map(self._size_of_attention, mechanisms, layers))
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: tf.concat([inputs, attention], -1))
        self._attention_fn = attention_fn or _attend
        self._alignment_history, self._output_attention = alignment_history, output_attention
        # Keras would wrap a tuple that is kept as an attribute.
        self._first_cell_state: Any = lambda: initial_cell_state

    def _size_of_attention(self, mechanism: Any, layer: Any) -> int:
        size = int(mechanism.values.shape[-1])
        return size if layer is None else int(layer.compute_output_shape([None, self._cell.output_size + size])[-1])

    def _item_or_tuple(self, items: Any) -> Any:
        items = tuple(items)
        return items if self._is_multi else items[0]

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [mechanism.alignments_size for mechanism in self._attention_mechanisms]
        return AttentionWrapperState(
            cell_state=self._cell.state_size,
            attention=self._attention_layer_size,
            time=tf.TensorShape([]),
            alignments=self._item_or_tuple(sizes),
            alignment_history=self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            attention_state=self._item_or_tuple(mechanism.state_size for mechanism in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: tf.DType) -> AttentionWrapperState:
        def new_history(first: tf.Tensor) -> Any:
            if not self._alignment_history:
                return ()
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)

        mechanisms, cell_state = self._attention_mechanisms, self._first_cell_state()
        alignments = [mechanism.initial_alignments(batch_size, dtype) for mechanism in mechanisms]
        return AttentionWrapperState(
            cell_state=self._cell.zero_state(batch_size, dtype) if cell_state is None else cell_state,
            attention=tf.zeros([batch_size, self._attention_layer_size], dtype),
            time=tf.zeros([], tf.int32),
            alignments=self._item_or_tuple(alignments),
            alignment_history=self._item_or_tuple(map(new_history, alignments)),
            attention_state=self._item_or_tuple(mechanism.initial_state(batch_size, dtype) for mechanism in mechanisms),
        )

    def call(self, inputs: tf.Tensor, state: AttentionWrapperState) -> Tuple[tf.Tensor, AttentionWrapperState]:
        output, cell_state = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        results = []
        for index, mechanism in enumerate(self._attention_mechanisms):
            own_state = state.attention_state[index] if self._is_multi else state.attention_state
            history = state.alignment_history[index] if self._is_multi else state.alignment_history
            layer = self._attention_layers[index]
            attention, alignments, own_state = self._attention_fn(mechanism, output, own_state, layer)
            history = history.write(state.time, alignments) if self._alignment_history else ()
            results.append((attention, alignments, history, own_state))
        attentions, *others = zip(*results)  # noqa: B905
        attention = tf.concat(attentions, 1)
        state = AttentionWrapperState(cell_state, attention, state.time + 1, *map(self._item_or_tuple, others))
        return attention if self._output_attention else output, state
