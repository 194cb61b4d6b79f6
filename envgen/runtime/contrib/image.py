"""tf.contrib.image's projective transforms. One is the first eight numbers of a 3x3 matrix, from output to input."""

from typing import Any, Optional

import tensorflow.compat.v1 as tf

# For each rank that images may have, the axes that make it [batch, height, width, channels].
_MISSING_AXES = {2: [0, 3], 3: [0], 4: []}


def transform(
    images: Any, transforms: Any, interpolation: str = "NEAREST", output_shape: Any = None, name: Optional[str] = None
) -> tf.Tensor:
    with tf.name_scope(name, "transform"):
        images = tf.convert_to_tensor(images)
        batch = _as_batch(images)
        result = tf.raw_ops.ImageProjectiveTransformV2(
            images=batch,
            transforms=_rows(transforms, 8),
            output_shape=tf.shape(batch)[1:3] if output_shape is None else output_shape,
            interpolation=interpolation.upper(),
        )
        if output_shape is None:
            result.set_shape(batch.shape)
        axes = _MISSING_AXES[images.shape.ndims]
        return tf.squeeze(result, axes) if axes else result


def rotate(images: Any, angles: Any, interpolation: str = "NEAREST", name: Optional[str] = None) -> tf.Tensor:
    with tf.name_scope(name, "rotate"):
        size = tf.cast(tf.shape(_as_batch(tf.convert_to_tensor(images))), tf.float32)
        return transform(images, angles_to_projective_transforms(angles, size[1], size[2]), interpolation)


def translate(images: Any, translations: Any, interpolation: str = "NEAREST", name: Optional[str] = None) -> tf.Tensor:
    with tf.name_scope(name, "translate"):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def angles_to_projective_transforms(
    angles: Any, image_height: Any, image_width: Any, name: Optional[str] = None
) -> tf.Tensor:
    """Turns against the clock about the centre."""
    with tf.name_scope(name, "angles_to_projective_transforms"):
        angles = _rows(angles, 1)
        cos, sin, zero = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
        right, bottom = image_width - 1, image_height - 1
        x_shift = (right - (cos * right - sin * bottom)) / 2
        y_shift = (bottom - (sin * right + cos * bottom)) / 2
        return tf.concat([cos, -sin, x_shift, sin, cos, y_shift, zero, zero], 1)


def translations_to_projective_transforms(translations: Any, name: Optional[str] = None) -> tf.Tensor:
    with tf.name_scope(name, "translations_to_projective_transforms"):
        x, y = tf.split(_rows(translations, 2), 2, axis=1)
        one, zero = tf.ones_like(x), tf.zeros_like(x)
        return tf.concat([one, zero, -x, zero, one, -y, zero, zero], 1)


def flat_transforms_to_matrices(transforms: Any) -> tf.Tensor:
    return tf.reshape(tf.pad(_rows(transforms, 8), [[0, 0], [0, 1]], constant_values=1), [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: Any) -> tf.Tensor:
    rows = _rows(transform_matrices, 9)
    return rows[:, :8] / rows[:, 8:]


def compose_transforms(*transforms: Any) -> tf.Tensor:
    product = flat_transforms_to_matrices(transforms[0])
    for later in transforms[1:]:
        product = tf.matmul(product, flat_transforms_to_matrices(later))
    return matrices_to_flat_transforms(product)


def _rows(values: Any, length: int) -> tf.Tensor:
    return tf.reshape(tf.convert_to_tensor(values, tf.float32), [-1, length])


def _as_batch(images: tf.Tensor) -> tf.Tensor:
    if images.shape.ndims not in _MISSING_AXES:
        raise TypeError("Images must have a known rank of 2, 3 or 4.")
    for axis in _MISSING_AXES[images.shape.ndims]:
        images = tf.expand_dims(images, axis)
    return images
