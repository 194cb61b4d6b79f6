"""tf.contrib.opt.ScipyOptimizerInterface: scipy.optimize.minimize over the variables of a graph, as one vector."""

from typing import Any, Callable, Dict, List, Tuple

import numpy as np
import tensorflow.compat.v1 as tf


class ScipyOptimizerInterface:
    def __init__(
        self,
        loss: tf.Tensor,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = tf.trainable_variables() if var_list is None else list(var_list)
        self._vector = _joined(self._vars)
        self._loss = self._with_gradient(loss)
        self._constraints = [("eq", self._with_gradient(one)) for one in equalities or ()]
        self._constraints += [("ineq", self._with_gradient(one)) for one in inequalities or ()]
        self._bounds = None if var_to_bounds is None else self._bounds_of_elements(var_to_bounds)
        self._new_values = [tf.placeholder(variable.dtype.base_dtype) for variable in self._vars]
        self._update = [variable.assign(self._new_values[index]) for index, variable in enumerate(self._vars)]

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        import scipy.optimize  # type: ignore[import-not-found,import-untyped,unused-ignore]

        session = session or tf.get_default_session()

        def evaluate(tensors: Any, vector: Any) -> Any:
            return session.run(tensors, {**self._feed(self._vars, vector), **(feed_dict or {})})

        def function_of(tensor: tf.Tensor) -> Callable[[Any], Any]:
            return lambda vector: np.float64(evaluate(tensor, vector))

        def loss_and_gradient(vector: Any) -> Tuple[Any, Any]:
            (loss, gradient), fetched = evaluate([self._loss, list(fetches or ())], vector)
            if loss_callback:
                loss_callback(*fetched)
            return loss, gradient.astype(np.float64)

        constraints = [
            {"type": kind, "fun": function_of(value), "jac": function_of(gradient)}
            for kind, (value, gradient) in self._constraints
        ]
        result = scipy.optimize.minimize(
            loss_and_gradient,
            session.run(self._vector).astype(np.float64),
            jac=True,
            bounds=self._bounds,
            constraints=constraints,
            callback=step_callback,
            **{"method": "L-BFGS-B", **self.optimizer_kwargs},
        )
        tf.logging.info("Optimization ended with the loss %s: %s", result.fun, result.message)
        session.run(self._update, self._feed(self._new_values, result.x), **run_kwargs)

    def _with_gradient(self, value: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
        gradients = tf.gradients(value, self._vars, unconnected_gradients="zero")
        return value, _joined(gradients)

    def _feed(self, keys: List[Any], vector: Any) -> Dict[Any, Any]:
        """The vector cut into the shapes of the variables."""
        feed, start = {}, 0
        for index, variable in enumerate(self._vars):
            end = start + variable.shape.num_elements()
            feed[keys[index]] = vector[start:end].reshape(variable.shape.as_list())
            start = end
        return feed

    def _bounds_of_elements(self, bounds: Dict[Any, Any]) -> List[Tuple[float, float]]:
        pairs: List[Tuple[float, float]] = []
        for variable in self._vars:
            ends = [np.broadcast_to(end, variable.shape.as_list()) for end in bounds.get(variable, (-np.inf, np.inf))]
            pairs += map(tuple, np.stack(ends, -1).reshape(-1, 2))
        return pairs


def _joined(tensors: List[Any]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
