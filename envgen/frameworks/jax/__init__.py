"""JAX. Its GPU code is a plugin, which an extra selects and which takes the newest of NVIDIA's wheels."""

from collections.abc import Collection

from envgen.facts.matrix import Matrix
from envgen.frameworks.base import Framework, Packaging
from envgen.model.build import Build
from envgen.model.stack import Stack


class Jax(Framework):
    name = "jax"
    help = "JAX, with its plugin for the card."
    uses_xla = True
    mixed_precision = "Cast the inputs and weights of each layer to jnp.float16 or jnp.bfloat16."

    def packaging(self, matrix: Matrix) -> Packaging:
        return Packaging(parts=("jaxlib",), core="jaxlib", plugins=("jax-cuda*-plugin",), large_parts=("jax-*-pjrt",))

    def variables(self, build: Build, stack: Stack, switches: Collection[str]) -> dict[str, str]:
        # JAX takes three quarters of the card's memory at once, which would leave another framework too little.
        if build.gpu and len(stack.builds) > 1:
            return {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        return {}
