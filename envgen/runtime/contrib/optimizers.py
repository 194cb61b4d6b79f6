"""tf.contrib.opt's variants of the optimizers in tf.train."""

from typing import Any, Optional

import tensorflow.compat.v1 as tf


class _WeightDecay(tf.train.Optimizer):  # type: ignore[misc]
    """Shrinks each variable by a fraction of itself before its update. The learning rate has no part in that."""

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay
        self._decayed: Any = None

    def minimize(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> Any:
        """In 1.15 too, only `apply_gradients` heeds the list, and this shrinks all variables."""
        return super().minimize(*args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: Optional[str] = None, decay_var_list: Any = None
    ) -> Any:
        self._decayed = decay_var_list
        try:
            return super().apply_gradients(grads_and_vars, global_step, name)
        finally:
            self._decayed = None

    def _after_decay(self, gradient: Any, variable: tf.Variable, rows: Optional[tf.Tensor] = None) -> Any:
        if self._decayed and not any(variable is one for one in self._decayed):
            return tf.control_dependencies([])
        rate = self._weight_decay() if callable(self._weight_decay) else self._weight_decay
        with tf.control_dependencies([gradient]):  # It must be that of the value before.
            if rows is None:
                decay = tf.assign_sub(variable, rate * variable)
            else:
                decay = tf.scatter_sub(variable, rows, rate * tf.gather(variable, rows))
        return tf.control_dependencies([decay])

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(grad, var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(grad, var):
            return super()._resource_apply_dense(grad, var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Any:
        with self._after_decay(grad, var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        with self._after_decay(grad, var, indices):
            return super()._resource_apply_sparse(grad, var, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    return type("OptimizerWithDecoupledWeightDecay", (_WeightDecay, base_optimizer), {})


class AdamWOptimizer(_WeightDecay, tf.train.AdamOptimizer):  # type: ignore[misc]
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(_WeightDecay, tf.train.MomentumOptimizer):  # type: ignore[misc]
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)


class _AdamVariant(tf.train.AdamOptimizer):  # type: ignore[misc]
    """Has the variables of Adam, and another rule for a gradient that covers only some rows."""

    def _settings(self, variable: tf.Variable) -> Any:
        """The size of this step, beta1, beta2 and epsilon."""
        values = (*self._get_beta_accumulators(), self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t)
        power1, power2, rate, beta1, beta2, epsilon = (tf.cast(one, variable.dtype.base_dtype) for one in values)
        return rate * tf.sqrt(1 - power2) / (1 - power1), beta1, beta2, epsilon

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Any:
        return self._resource_apply_sparse(grad.values, var, grad.indices)


class LazyAdamOptimizer(_AdamVariant):
    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        step, beta1, beta2, epsilon = self._settings(var)
        mean, square = self.get_slot(var, "m"), self.get_slot(var, "v")
        new_mean = beta1 * tf.gather(mean, indices) + (1 - beta1) * grad
        new_square = beta2 * tf.gather(square, indices) + (1 - beta2) * tf.square(grad)
        return tf.group(
            tf.scatter_update(mean, indices, new_mean),
            tf.scatter_update(square, indices, new_square),
            tf.scatter_sub(var, indices, step * new_mean / (tf.sqrt(new_square) + epsilon)),
        )


class NadamOptimizer(_AdamVariant):
    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        step, beta1, beta2, epsilon = self._settings(var)
        mean, square = self.get_slot(var, "m"), self.get_slot(var, "v")
        new_mean = beta1 * mean + (1 - beta1) * grad
        new_square = beta2 * square + (1 - beta2) * tf.square(grad)
        ahead = beta1 * new_mean + (1 - beta1) * grad
        change = step * ahead / (tf.sqrt(new_square) + epsilon)
        return tf.group(tf.assign(mean, new_mean), tf.assign(square, new_square), tf.assign_sub(var, change))

    _resource_apply_dense = _apply_dense

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        step, beta1, beta2, epsilon = self._settings(var)
        mean, square = self.get_slot(var, "m"), self.get_slot(var, "v")
        whole = tf.unsorted_segment_sum(grad, indices, tf.shape(var)[0])
        new_mean = beta1 * mean + (1 - beta1) * whole
        new_square = beta2 * square + (1 - beta2) * tf.square(whole)
        ahead = beta1 * tf.gather(new_mean, indices) + (1 - beta1) * grad
        change = step * ahead / (tf.sqrt(tf.gather(new_square, indices)) + epsilon)
        return tf.group(tf.assign(mean, new_mean), tf.assign(square, new_square), tf.scatter_sub(var, indices, change))


class MovingAverageOptimizer(tf.train.Optimizer):  # type: ignore[misc]
    def __init__(
        self, opt: Any, average_decay: float = 0.9999, num_updates: Any = None, sequential_update: bool = True
    ) -> None:
        self._optimizer = opt
        self._averages = tf.train.ExponentialMovingAverage(average_decay, num_updates)
        self._is_sequential = sequential_update
        self._partners: Any = None  # Of each variable its average, and of each average its variable, by name.

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: Optional[str] = None) -> Any:
        pairs = list(grads_and_vars)
        update = self._optimizer.apply_gradients(pairs, global_step, name)
        variables = [variable for gradient, variable in pairs if gradient is not None]
        with tf.control_dependencies([update] if self._is_sequential else []):
            averaging = self._averages.apply(variables)
        self._partners = {}
        for variable in variables:
            average = self._averages.average(variable)
            self._partners.update({variable.op.name: average, average.op.name: variable})
        return tf.group(update, averaging, name="train_with_avg")

    def swapping_saver(self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any) -> tf.train.Saver:
        """It saves each average under the name of its variable, and the reverse."""
        if self._partners is None:
            raise RuntimeError("Call apply_gradients or minimize before swapping_saver.")
        if not isinstance(var_list, dict):
            var_list = {variable.op.name: variable for variable in var_list or tf.global_variables()}
        swapped = {key: self._partners.get(variable.op.name, variable) for key, variable in var_list.items()}
        return tf.train.Saver(swapped, name=name, **kwargs)
