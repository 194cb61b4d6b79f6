"""The order in which a container gets a lock's packages. What seldom changes comes first, and so stays cached."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from envgen.export.subject import Subject
from envgen.lock.graph import dependencies_first, reached
from envgen.lock.lockfile import MAIN, Locked
from envgen.model.records import frozen
from envgen.project.gpu_stack import is_of_the_stack

# A layer is one argument of `sh -c`, which Linux limits to 128 KiB.
MOST_PACKAGES = 200

Kind = Literal["conda", "wheels", "sources", "kernels"]


@frozen()
class Layer:
    title: str
    kind: Kind
    packages: Sequence[Locked]

    @property
    def secrets(self) -> list[str]:
        return secrets_in(*(package.url for package in self.packages))


def secrets_in(*addresses: str) -> list[str]:
    return sorted(set(re.findall(r"\$\{(\w+)\}", " ".join(addresses))))


def layers_of(subject: Subject) -> Iterator[Layer]:
    matrix, categories = subject.matrix, [MAIN, *subject.groups]
    conda, pip = subject.packages("conda", categories), subject.packages("pip", categories)
    roots = ["pip", *(package.name for package in conda if is_of_the_stack(matrix, package.name))]
    first = reached(conda, roots)
    wheels = [package for package in pip if not (package.is_source or package.is_checkout)]
    large = [package for package in wheels if is_of_the_stack(matrix, package.name)]

    compiled = subject.compiled
    parts: list[tuple[str, Kind, list[Locked]]] = [
        ("Python and the GPU stack, from conda", "conda", dependencies_first(first)),
        ("The GPU stack's wheels", "wheels", large),
        ("The other conda packages", "conda", dependencies_first(one for one in conda if one not in first)),
        ("The other wheels", "wheels", [one for one in wheels if one not in large]),
        ("What must be built", "sources", [one for one in pip if one not in wheels and one not in compiled]),
        ("What has CUDA code to compile", "kernels", compiled),
    ]
    for title, kind, packages in parts:
        for start in range(0, len(packages), MOST_PACKAGES):
            yield Layer(title, kind, packages[start : start + MOST_PACKAGES])
