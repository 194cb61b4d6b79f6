"""The most used of tf.contrib.distributions that tf.compat.v1.distributions lacks."""

import math
from typing import Any, Optional

import tensorflow.compat.v1 as tf

_LOG_TWO_PI = math.log(2 * math.pi)
_base = tf.distributions


class _MultivariateNormal(_base.Distribution):  # type: ignore[misc,name-defined]
    """`loc` plus a matrix times standard noise. The matrix is an operator, so a diagonal one stays cheap."""

    def __init__(self, loc: Any, scale: Any, validate_args: bool, allow_nan_stats: bool, name: str) -> None:
        self.scale = scale
        self.loc = None if loc is None else tf.convert_to_tensor(loc, scale.dtype)
        zeros = tf.zeros_like(scale.diag_part())
        self._centre = zeros if loc is None else zeros + self.loc  # It has the shape of the batch and the event.
        super().__init__(scale.dtype, _base.FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, name=name)

    def _batch_shape(self) -> tf.TensorShape:
        return self._centre.shape[:-1]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return tf.shape(self._centre)[:-1]

    def _event_shape(self) -> tf.TensorShape:
        return self._centre.shape[-1:]

    def _event_shape_tensor(self) -> tf.Tensor:
        return tf.shape(self._centre)[-1:]

    def _size(self) -> tf.Tensor:
        return tf.cast(tf.shape(self._centre)[-1], self.dtype)

    def _sample_n(self, n: tf.Tensor, seed: Optional[int] = None) -> tf.Tensor:
        noise = tf.random_normal(tf.concat([[n], tf.shape(self._centre)], 0), dtype=self.dtype, seed=seed)
        return self._centre + self.scale.matvec(noise)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        distance = tf.reduce_sum(tf.square(self.scale.solvevec(x - self._centre)), -1)
        return -0.5 * (distance + self._size() * _LOG_TWO_PI) - self.scale.log_abs_determinant()

    def _entropy(self) -> tf.Tensor:
        entropy = 0.5 * self._size() * (1 + _LOG_TWO_PI) + self.scale.log_abs_determinant()
        return entropy + tf.zeros_like(self._centre[..., 0])

    def _mean(self) -> tf.Tensor:
        return self._centre

    _mode = _mean

    def _covariance(self) -> tf.Tensor:
        return self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)

    def _variance(self) -> tf.Tensor:
        if isinstance(self.scale, tf.linalg.LinearOperatorDiag):
            return tf.square(self.scale.diag)
        return tf.matrix_diag_part(self._covariance())


class MultivariateNormalDiag(_MultivariateNormal):
    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        if scale_diag is None:
            loc = tf.convert_to_tensor(loc)
            diagonal = tf.zeros(loc.shape[-1:] if loc.shape[-1:].is_fully_defined() else tf.shape(loc)[-1:], loc.dtype)
        else:
            diagonal = tf.convert_to_tensor(scale_diag)
        if scale_identity_multiplier is not None:
            diagonal += tf.expand_dims(tf.cast(scale_identity_multiplier, diagonal.dtype), -1)
        elif scale_diag is None:
            diagonal += 1
        super().__init__(loc, tf.linalg.LinearOperatorDiag(diagonal), validate_args, allow_nan_stats, name)


class MultivariateNormalTriL(_MultivariateNormal):
    def __init__(
        self,
        loc: Any = None,
        scale_tril: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        if scale_tril is None:
            scale_tril = tf.matrix_diag(tf.ones_like(loc))
        scale = tf.linalg.LinearOperatorLowerTriangular(tf.convert_to_tensor(scale_tril))
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    def __init__(
        self,
        loc: Any = None,
        covariance_matrix: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        scale = None if covariance_matrix is None else tf.cholesky(covariance_matrix)
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)


@_base.RegisterKL(_MultivariateNormal, _MultivariateNormal)  # type: ignore[untyped-decorator]
def _kl_divergence(a: _MultivariateNormal, b: _MultivariateNormal, name: Optional[str] = None) -> tf.Tensor:
    if all(isinstance(one, MultivariateNormalDiag) for one in (a, b)):
        spread = tf.reduce_sum(tf.square(a.scale.diag / b.scale.diag), -1)
    else:
        spread = tf.reduce_sum(tf.square(b.scale.solve(a.scale.to_dense())), [-2, -1])
    distance = tf.reduce_sum(tf.square(b.scale.solvevec(b.mean() - a.mean())), -1)
    return b.scale.log_abs_determinant() - a.scale.log_abs_determinant() + 0.5 * (spread + distance - a._size())


def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: Optional[str] = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: Optional[str] = None,
) -> tf.Tensor:
    """The values are sorted from the largest down, which decides the way that a tie is rounded."""
    roundings = {"lower": tf.ceil, "higher": tf.floor, "nearest": tf.round, None: tf.round}
    if interpolation not in roundings:
        raise ValueError("interpolation must be lower, higher or nearest.")
    with tf.name_scope(name, "percentile"):
        x = tf.convert_to_tensor(x)
        values = tf.reshape(x, [-1]) if axis is None else _with_axes_joined(x, axis)
        last = tf.cast(tf.shape(values)[-1] - 1, tf.float64)
        position = roundings[interpolation](last * (1 - tf.cast(q, tf.float64) / 100))
        result = tf.sort(values, direction="DESCENDING")[..., tf.cast(position, tf.int32)]
        like = tf.reduce_max(x, axis, keepdims=keep_dims)
        return tf.ensure_shape(tf.reshape(result, tf.shape(like)), like.shape)


def _with_axes_joined(x: tf.Tensor, axis: Any) -> tf.Tensor:
    """Those axes become one, the last."""
    rank = x.shape.ndims
    joined = [one % rank for one in tf.get_static_value(tf.constant(axis)).ravel()]
    kept = [one for one in range(rank) if one not in joined]
    moved = tf.transpose(x, kept + joined)
    return tf.reshape(moved, tf.concat([tf.shape(moved)[: len(kept)], [-1]], 0))
