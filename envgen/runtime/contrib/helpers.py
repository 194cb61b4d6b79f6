"""tf.contrib.seq2seq's helpers: each chooses a decoder's next input. Code subclasses them and reads private fields."""

from typing import Any, Optional, Tuple

import tensorflow.compat.v1 as tf

Start = Tuple[tf.Tensor, Any]  # Which sequences have ended, and the inputs.
Next = Tuple[tf.Tensor, Any, Any]  # The same, and the state.


def embedder(embedding: Any) -> Any:
    """An embedding may be given as a function or as a matrix."""
    return embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)


def swap_batch_and_time(values: tf.Tensor) -> tf.Tensor:
    rank = values.shape.ndims
    if rank is None:
        return tf.transpose(values, tf.concat([[1, 0], tf.range(2, tf.rank(values))], 0))
    return values if rank < 2 else tf.transpose(values, [1, 0, *range(2, rank)])


class Helper:
    """A subclass has `initialize`, `sample` and `next_inputs`."""

    _batch_size: Any
    _sample_ids_shape: Any = ()
    _sample_ids_dtype = tf.int32

    @property
    def batch_size(self) -> tf.Tensor:
        return self._batch_size

    @property
    def sample_ids_shape(self) -> tf.TensorShape:
        return tf.TensorShape(self._sample_ids_shape)

    @property
    def sample_ids_dtype(self) -> tf.DType:
        return self._sample_ids_dtype


class CustomHelper(Helper):
    def __init__(
        self,
        initialize_fn: Any,
        sample_fn: Any,
        next_inputs_fn: Any,
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = initialize_fn, sample_fn, next_inputs_fn
        self._sample_ids_shape = sample_ids_shape or ()
        self._sample_ids_dtype = sample_ids_dtype or tf.int32

    def initialize(self, name: Optional[str] = None) -> Start:
        finished, inputs = self._initialize_fn()
        self._batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: Optional[str] = None) -> tf.Tensor:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Optional[str] = None) -> Any:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    def __init__(self, inputs: Any, sequence_length: Any, time_major: bool = False, name: Optional[str] = None) -> None:
        self.inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        self.sequence_length = self._sequence_length = tf.convert_to_tensor(sequence_length)
        by_time = self.inputs if time_major else tf.nest.map_structure(swap_batch_and_time, self.inputs)
        self._input_tas = tf.nest.map_structure(_as_array, by_time)
        self._zero_inputs = tf.nest.map_structure(lambda values: tf.zeros_like(values[0]), by_time)
        self._batch_size = tf.size(sequence_length)

    def initialize(self, name: Optional[str] = None) -> Start:
        return self._inputs_at(0)

    def sample(self, time: Any, outputs: Any, name: Optional[str] = None, **unused: Any) -> tf.Tensor:
        return tf.argmax(outputs, -1, output_type=tf.int32)

    def next_inputs(self, time: Any, outputs: Any, state: Any, name: Optional[str] = None, **unused: Any) -> Next:
        return (*self._inputs_at(time + 1), state)

    def _inputs_at(self, time: Any) -> Start:
        def read() -> Any:
            return tf.nest.map_structure(lambda array: array.read(time), self._input_tas)

        finished = self._sequence_length <= time
        return finished, tf.cond(tf.reduce_all(finished), lambda: self._zero_inputs, read)


def _as_array(values: tf.Tensor) -> tf.TensorArray:
    return tf.TensorArray(values.dtype, tf.shape(values)[0], element_shape=values.shape[1:]).unstack(values)


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """Now and then it takes a token that the model drew, in place of the true one. The sample is -1 where not."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: Optional[int] = None,
        scheduling_seed: Optional[int] = None,
        name: Optional[str] = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._embedding_fn, self._sampling_probability = embedder(embedding), sampling_probability
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, name: Optional[str] = None, **unused: Any) -> tf.Tensor:
        chance = tf.random_uniform([self.batch_size], seed=self._scheduling_seed)
        drawn = _draw(outputs, self._seed)
        return tf.where(chance < self._sampling_probability, drawn, -tf.ones_like(drawn))

    def next_inputs(self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Any = None) -> Next:  # type: ignore[override]
        finished, inputs = self._inputs_at(time + 1)
        return finished, tf.where(sample_ids >= 0, self._embedding_fn(tf.maximum(sample_ids, 0)), inputs), state


def _draw(logits: tf.Tensor, seed: Optional[int]) -> tf.Tensor:
    return tf.random.categorical(logits, 1, tf.int32, seed)[:, 0]


class InferenceHelper(Helper):
    def __init__(
        self,
        sample_fn: Any,
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Any,
        next_inputs_fn: Any = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn or tf.identity
        self._sample_ids_shape, self._sample_ids_dtype = sample_shape, sample_dtype
        self._start_inputs = tf.convert_to_tensor(start_inputs)
        self._batch_size = tf.shape(start_inputs)[0]

    def initialize(self, name: Optional[str] = None) -> Start:
        return tf.fill([self.batch_size], False), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: Optional[str] = None) -> tf.Tensor:
        return self._sample_fn(outputs)

    def next_inputs(self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Optional[str] = None) -> Next:
        return self._end_fn(sample_ids), self._next_inputs_fn(sample_ids), state


class GreedyEmbeddingHelper(Helper):
    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = embedder(embedding)
        self._start_tokens = tf.convert_to_tensor(start_tokens, tf.int32)
        self._end_token = tf.convert_to_tensor(end_token, tf.int32)
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._batch_size = tf.size(start_tokens)

    def initialize(self, name: Optional[str] = None) -> Start:
        return tf.fill([self.batch_size], False), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: Optional[str] = None) -> tf.Tensor:
        return tf.argmax(outputs, -1, output_type=tf.int32)

    def next_inputs(self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Optional[str] = None) -> Next:
        return tf.equal(sample_ids, self._end_token), self._embedding_fn(sample_ids), state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    def __init__(
        self, embedding: Any, start_tokens: Any, end_token: Any, softmax_temperature: Any = None, seed: Any = None
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature = 1.0 if softmax_temperature is None else softmax_temperature
        self._seed = seed

    def sample(self, time: Any, outputs: Any, state: Any, name: Optional[str] = None) -> tf.Tensor:
        return _draw(outputs / self._softmax_temperature, self._seed)
