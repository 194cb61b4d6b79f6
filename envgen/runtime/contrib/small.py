"""Functions of tf.contrib that differ little from ones that TensorFlow 2 has."""

from typing import Any, Callable, Optional

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import lookup_ops


def embed_sequence(
    ids: tf.Tensor,
    vocab_size: Optional[int] = None,
    embed_dim: Optional[int] = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> tf.Tensor:
    """`unique` only saved work, and changes no result."""
    import tf_slim

    shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
    if not (shape or reuse):
        raise ValueError("embed_sequence needs vocab_size and embed_dim, unless it reuses a variable.")
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        embeddings = tf_slim.model_variable(
            "embeddings", shape=shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return tf.nn.embedding_lookup(embeddings, ids)


def batch_and_drop_remainder(batch_size: Any) -> Callable[[Any], Any]:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Callable[[Any], Any]:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)


def index_table_from_tensor(
    mapping: Any,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: Any = lookup_ops.FastHashSpec,
    dtype: tf.DType = tf.string,
    name: Optional[str] = None,
) -> Any:
    return lookup_ops.index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_tensor(mapping: Any, default_value: str = "UNK", name: Optional[str] = None) -> Any:
    return lookup_ops.index_to_string_table_from_tensor(mapping, default_value, name)


class HashTable(lookup_ops.StaticHashTableV1):  # type: ignore[misc]
    def __init__(self, initializer: Any, default_value: Any, shared_name: Any = None, name: Any = None) -> None:
        super().__init__(initializer, default_value, name=name)

    @property
    def init(self) -> Any:
        return self.initializer


# In tf.train, the first argument of these has another name.


def init_from_checkpoint(checkpoint_dir: str, assignment_map: Any) -> None:
    tf.train.init_from_checkpoint(checkpoint_dir, assignment_map)


def list_variables(checkpoint_dir: str) -> Any:
    return tf.train.list_variables(checkpoint_dir)


def load_checkpoint(filepattern: str) -> Any:
    return tf.train.load_checkpoint(filepattern)


def load_variable(checkpoint_dir: str, name: str) -> Any:
    return tf.train.load_variable(checkpoint_dir, name)
