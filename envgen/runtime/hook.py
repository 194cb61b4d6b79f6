"""Imported by a .pth file at every start of Python, so it only waits for `import tensorflow`."""

import sys


class TensorFlowWatcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "tensorflow":
            return None
        for finder in sys.meta_path:
            if not isinstance(finder, TensorFlowWatcher) and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, None)
                if spec is not None:
                    # Libraries call find_spec just to see whether TensorFlow is there; only loading it counts.
                    _prepare_before(spec.loader)
                    return spec
        return None


def _prepare_before(loader: object) -> None:
    execute = getattr(loader, "exec_module", None)
    if execute is None:
        return

    def prepare_and_execute(module: object) -> None:
        try:
            import _envgen_runtime_setup

            _envgen_runtime_setup.prepare()
        except Exception as error:
            sys.stderr.write("envgen: could not prepare CUDA for TensorFlow: {!r}\n".format(error))
        execute(module)

    loader.exec_module = prepare_and_execute  # type: ignore[attr-defined]


sys.meta_path.insert(0, TensorFlowWatcher())  # type: ignore[arg-type]
