"""The cells and stacks of tf.contrib.rnn that tf.nn.rnn_cell lacks.

The "block" cells are made of ordinary operations here. They compute the same, and may be slower.
"""

from typing import Any, List, Optional, Tuple

import tensorflow.compat.v1 as tf

_cells = tf.nn.rnn_cell
Step = Tuple[tf.Tensor, Any]  # An output, and the next state.


def linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> tf.Tensor:
    """A dense layer over the inputs side by side, with `kernel` and `bias` in the current scope."""
    joined = tf.concat(tf.nest.flatten(args), 1)
    shape = [int(joined.shape[1]), output_size]
    result = tf.matmul(joined, tf.get_variable("kernel", shape, joined.dtype, kernel_initializer))
    if not bias:
        return result
    with tf.variable_scope(tf.get_variable_scope()) as scope:
        scope.set_partitioner(None)
        return result + tf.get_variable("bias", [output_size], joined.dtype, bias_initializer or tf.zeros_initializer())


class _Cell(_cells.RNNCell):  # type: ignore[misc,name-defined]
    """`call` may use tf.get_variable: the base class gives it a scope, and reuses that from the second call on."""

    def __init__(self, state_size: Any, output_size: Any, reuse: Any = None, **options: Any) -> None:
        super().__init__(_reuse=reuse, **options)
        # Keras would wrap a tuple that is kept as an attribute.
        self._sizes: Any = lambda: (state_size, output_size)

    @property
    def state_size(self) -> Any:
        return self._sizes()[0]

    @property
    def output_size(self) -> Any:
        return self._sizes()[1]


class _NumberedCell(_Cell):
    """A second one in the same scope gets a name with _1, as the cells of tf.nn.rnn_cell do."""

    def __call__(self, inputs: tf.Tensor, state: Any, scope: Any = None) -> Any:
        return super(_cells.RNNCell, self).__call__(inputs, state, scope=scope)


@tf.RegisterGradient("EnvgenUnclipped")  # type: ignore[untyped-decorator]
def _unclipped(operation: Any, gradient: tf.Tensor) -> Any:
    return gradient, None


class LSTMBlockCell(_cells.LSTMCell):  # type: ignore[misc,name-defined]
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: Optional[float] = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        clip = cell_clip if cell_clip and cell_clip > 0 else None
        super().__init__(num_units, use_peephole, clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        """The block cell clips its state, and lets the gradient pass as if it had not."""
        with tf.get_default_graph().gradient_override_map(dict.fromkeys(["Minimum", "Maximum"], "EnvgenUnclipped")):
            return super().call(inputs, state)


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    def __init__(self, num_units: int, reuse: Any = None) -> None:
        super().__init__(num_units, forget_bias=0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class LSTMBlockFusedCell(LSTMBlockCell):
    """It is called with a whole sequence, [time, batch, features]."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: Optional[float] = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(num_units, forget_bias, cell_clip, use_peephole, dtype, reuse, name)

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
    ) -> Step:
        inputs = tf.convert_to_tensor(inputs)
        if scope is None and not self.built:  # Inside the loop, a second cell would not get a name of its own.
            with tf.variable_scope(None, default_name=self._base_name) as scope:
                pass
        step = super().__call__
        one_step = Steps(lambda row, state: step(row, state, scope=scope), self.state_size, self.output_size)
        state = None if initial_state is None else _cells.LSTMStateTuple(*initial_state)
        here = tf.get_variable_scope()
        outputs, last = tf.nn.dynamic_rnn(
            one_step, inputs, sequence_length, state, inputs.dtype, time_major=True, scope=here
        )
        return outputs, last


class Steps(_Cell):
    """A function as a cell, with no scope of its own."""

    def __init__(self, step: Any, state_size: Any, output_size: Any) -> None:
        super().__init__(state_size, output_size)
        self._step = step

    def __call__(self, inputs: tf.Tensor, state: Any) -> Any:
        return self._step(inputs, state)


class TimeReversedFusedRNN:
    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
    ) -> Step:
        def reverse(sequence: Any) -> Any:
            if sequence_length is None:
                return sequence[::-1]
            return tf.reverse_sequence(sequence, sequence_length, seq_axis=0, batch_axis=1)

        outputs, state = self._cell(reverse(inputs), initial_state, dtype, sequence_length, scope)
        return reverse(outputs), state


class GRUBlockCellV2(_cells.GRUCell):  # type: ignore[misc,name-defined]
    def __init__(self, num_units: Any = None, cell_size: Any = None, reuse: Any = None, name: str = "gru_cell") -> None:
        super().__init__(num_units or cell_size, reuse=reuse, name=name)


class GRUBlockCell(_NumberedCell):
    def __init__(self, num_units: Any = None, cell_size: Any = None, reuse: Any = None, name: str = "gru_cell") -> None:
        super().__init__(num_units or cell_size, num_units or cell_size, reuse, name=name)

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> Step:
        def dense(name: str, past: tf.Tensor, size: int, bias: float) -> tf.Tensor:
            joined = tf.concat([inputs, past], 1)
            product = tf.matmul(joined, tf.get_variable("w_" + name, [int(joined.shape[1]), size]))
            return product + tf.get_variable("b_" + name, [size], initializer=tf.constant_initializer(bias))

        reset, keep = tf.split(tf.sigmoid(dense("ru", state, 2 * self.output_size, 1)), 2, axis=1)
        output = keep * state + (1 - keep) * tf.tanh(dense("c", reset * state, self.output_size, 0))
        return output, output


class CudnnCompatibleGRUCell(_NumberedCell):
    """cuDNN applies the reset gate after the product with the state, and not before it."""

    def __init__(self, num_units: int, reuse: Any = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, num_units, reuse, name="cudnn_compatible_gru_cell")
        self._kernel_initializer = kernel_initializer

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> Step:
        def dense(scope: str, values: Any, size: int, bias: Any = None) -> tf.Tensor:
            with tf.variable_scope(scope):
                return linear(values, size, True, bias, self._kernel_initializer)

        size = self.output_size
        reset, keep = tf.split(tf.sigmoid(dense("gates", [inputs, state], 2 * size, tf.ones_initializer())), 2, axis=1)
        candidate = dense("candidate/input_projection", inputs, size)
        candidate += reset * dense("candidate/hidden_projection", state, size)
        output = keep * state + (1 - keep) * tf.tanh(candidate)
        return output, output


class LayerNormBasicLSTMCell(_Cell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: Optional[int] = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_cells.LSTMStateTuple(num_units, num_units), num_units, reuse)
        self._forget_bias, self._activation = forget_bias, activation
        self._layer_norm, self._gain, self._shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def call(self, inputs: tf.Tensor, state: Any) -> Step:
        memory, output = state
        joined, size = tf.concat([inputs, output], 1), 4 * self.output_size
        gates = tf.matmul(joined, tf.get_variable("kernel", [int(joined.shape[1]), size], joined.dtype))
        if not self._layer_norm:
            gates += tf.get_variable("bias", [size], joined.dtype)
        gates = tf.split(gates, 4, axis=1)
        write, new, keep, show = map(self._normalized, gates, ["input", "transform", "forget", "output"])
        new = self._activation(new)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            new = tf.nn.dropout(new, rate=1 - self._keep_prob, seed=self._seed)
        memory = self._normalized(memory * tf.sigmoid(keep + self._forget_bias) + tf.sigmoid(write) * new, "state")
        output = self._activation(memory) * tf.sigmoid(show)
        return output, _cells.LSTMStateTuple(memory, output)

    def _normalized(self, values: tf.Tensor, scope: str) -> tf.Tensor:
        if not self._layer_norm:
            return values
        with tf.variable_scope(scope):
            gain = tf.get_variable("gamma", [self.output_size], values.dtype, tf.constant_initializer(self._gain))
            shift = tf.get_variable("beta", [self.output_size], values.dtype, tf.constant_initializer(self._shift))
        mean, variance = tf.nn.moments(values, [1], keep_dims=True)
        return tf.nn.batch_normalization(values, mean, variance, shift, gain, 1e-12)


class NASCell(_NumberedCell):
    """The cell of Zoph and Le, "Neural Architecture Search with Reinforcement Learning"."""

    def __init__(
        self, num_units: int, num_proj: Optional[int] = None, use_bias: bool = False, reuse: Any = None, **kwargs: Any
    ) -> None:
        size = num_proj or num_units
        super().__init__(_cells.LSTMStateTuple(num_units, size), size, reuse, **kwargs)
        self._is_projected, self._use_bias = bool(num_proj), use_bias

    def call(self, inputs: tf.Tensor, state: Any) -> Step:
        memory, output = state
        units = self.state_size.c
        past = tf.matmul(output, tf.get_variable("recurrent_kernel", [self.output_size, 8 * units]))
        present = tf.matmul(inputs, tf.get_variable("kernel", [int(inputs.shape[1]), 8 * units]))
        if self._use_bias:
            past += tf.get_variable("bias", [8 * units], initializer=tf.zeros_initializer())
        leaves = tf.split(present + past, 8, axis=1)
        leaves[3] = (present * past)[:, 3 * units : 4 * units]
        memory = tf.tanh(tf.tanh(tf.sigmoid(leaves[0]) * tf.nn.relu(leaves[1])) + memory)
        memory *= tf.tanh(tf.sigmoid(leaves[2]) + tf.nn.relu(leaves[3]))
        product = tf.tanh(tf.tanh(leaves[4]) * tf.sigmoid(leaves[5]))
        total = tf.sigmoid(tf.tanh(leaves[6]) + tf.sigmoid(leaves[7]))
        output = tf.tanh(memory * tf.tanh(product + total))
        if self._is_projected:
            output = tf.matmul(output, tf.get_variable("projection_weights", [units, self.output_size]))
        return output, _cells.LSTMStateTuple(memory, output)


class ConvLSTMCell(_Cell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: List[int],
        output_channels: int,
        kernel_shape: List[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        if conv_ndims != len(input_shape) - 1:
            raise ValueError("input_shape {} does not fit conv_ndims={}.".format(input_shape, conv_ndims))
        state = tf.TensorShape([*input_shape[:-1], output_channels])
        output = tf.TensorShape([*input_shape[:-1], output_channels + (input_shape[-1] if skip_connection else 0)])
        super().__init__(_cells.LSTMStateTuple(state, state), output, name=name)
        self._kernel_shape, self._use_bias = list(kernel_shape), use_bias
        self._skip_connection, self._forget_bias = skip_connection, forget_bias

    def call(self, inputs: tf.Tensor, state: Any) -> Step:
        memory, output = state
        joined, size = tf.concat([inputs, output], -1), 4 * int(self.state_size.c[-1])
        kernel = tf.get_variable("kernel", [*self._kernel_shape, int(joined.shape[-1]), size], joined.dtype)
        gates = tf.nn.convolution(joined, kernel, "SAME")
        if self._use_bias:
            gates += tf.get_variable("biases", [size], joined.dtype, tf.zeros_initializer())
        write, new, keep, show = tf.split(gates, 4, axis=-1)
        memory = tf.sigmoid(keep + self._forget_bias) * memory + tf.sigmoid(write) * tf.tanh(new)
        output = tf.tanh(memory) * tf.sigmoid(show)
        if self._skip_connection:
            output = tf.concat([output, inputs], -1)
        return output, _cells.LSTMStateTuple(memory, output)


class _Projection(_Cell):
    def __init__(self, cell: Any, output_size: Any, size: int, activation: Any, reuse: Any) -> None:
        super().__init__(cell.state_size, output_size, reuse)
        self._cell, self._size, self._activation = cell, size, activation

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)

    def _project(self, values: tf.Tensor) -> tf.Tensor:
        return (self._activation or tf.identity)(linear(values, self._size, True))


class OutputProjectionWrapper(_Projection):
    def __init__(self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None) -> None:
        super().__init__(cell, output_size, output_size, activation, reuse)

    def call(self, inputs: tf.Tensor, state: Any) -> Step:
        output, state = self._cell(inputs, state)
        return self._project(output), state


class InputProjectionWrapper(_Projection):
    def __init__(
        self, cell: Any, num_proj: int, activation: Any = None, input_size: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, cell.output_size, num_proj, activation, reuse)

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        return self._cell(self._project(inputs), state)


class AttentionCellWrapper(_Cell):
    """Attends to its own last `attn_length` outputs. The state is the cell's, the attention, and those outputs."""

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: Optional[int] = None,
        attn_vec_size: Optional[int] = None,
        input_size: Optional[int] = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        size = attn_size or cell.output_size
        sizes = (cell.state_size, size, size * attn_length)
        super().__init__(sizes if state_is_tuple else sum(sizes), size, reuse)
        self._cell, self._length, self._key_size = cell, attn_length, attn_vec_size or size
        self._input_size, self._state_is_tuple = input_size, state_is_tuple

    def call(self, inputs: tf.Tensor, state: Any) -> Step:
        size = self.output_size
        if not self._state_is_tuple:
            state = tf.split(state, [self._cell.state_size, size, size * self._length], axis=1)
        state, attention, window = state
        window = tf.reshape(window, [-1, self._length, size])
        output, state = self._cell(linear([inputs, attention], self._input_size or int(inputs.shape[1]), True), state)
        with tf.variable_scope("attention"):
            keys = tf.tensordot(window, tf.get_variable("attn_w", [1, 1, size, self._key_size])[0, 0], 1)
            weights = tf.get_variable("attn_v", [self._key_size])
            query = linear(state, self._key_size, True)
            scores = tf.reduce_sum(weights * tf.tanh(keys + query[:, None]), 2)
            attention = tf.reduce_sum(tf.nn.softmax(scores)[:, :, None] * window, 1)
        with tf.variable_scope("attn_output_projection"):
            output = linear([output, attention], size, True)
        window = tf.reshape(tf.concat([window[:, 1:], output[:, None]], 1), [-1, self._length * size])
        state = (state, attention, window)
        return output, state if self._state_is_tuple else tf.concat(state, 1)


def stack_bidirectional_dynamic_rnn(
    cells_fw: List[Any],
    cells_bw: List[Any],
    inputs: tf.Tensor,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: Optional[int] = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> Tuple[Any, Any, Any]:
    def layer(forward: Any, backward: Any, values: tf.Tensor, *first_states: Any) -> Any:
        options = (dtype, parallel_iterations, swap_memory, time_major)
        outputs, states = tf.nn.bidirectional_dynamic_rnn(
            forward, backward, values, sequence_length, *first_states, *options
        )
        return (tf.concat(outputs, 2), *states)

    return _stack(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def stack_bidirectional_rnn(
    cells_fw: List[Any],
    cells_bw: List[Any],
    inputs: List[tf.Tensor],
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Tuple[Any, Any, Any]:
    def layer(*arguments: Any) -> Any:
        return tf.nn.static_bidirectional_rnn(*arguments, dtype, sequence_length, tf.get_variable_scope())

    return _stack(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def _stack(
    layer: Any, cells_fw: List[Any], cells_bw: List[Any], values: Any, first_fw: Any, first_bw: Any, scope: Any
) -> Tuple[Any, Any, Any]:
    if not cells_fw or len(cells_fw) != len(cells_bw):
        raise ValueError("cells_fw and cells_bw must be lists of cells, of the same length.")
    last_fw, last_bw = [], []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for depth in range(len(cells_fw)):
            first = [states[depth] if states else None for states in (first_fw, first_bw)]
            with tf.variable_scope("cell_{}".format(depth)):
                values, forward, backward = layer(cells_fw[depth], cells_bw[depth], values, *first)
            last_fw.append(forward)
            last_bw.append(backward)
    return values, tuple(last_fw), tuple(last_bw)
