"""What `envgen try` has learned about a project. The generated folder records it."""

from envgen.model.records import frozen

# In the value of a variable, this stands for the project's directory, which differs in every clone.
PROJECT_DIRECTORY = "${ENVGEN_PROJECT}"


@frozen(kw_only=True)
class Fix:
    """A constraint that a failed run has shown to be needed. All of its parts apply together."""

    pip: tuple[str, ...] = ()  # Requirements. They may name a framework.
    conda: tuple[str, ...] = ()
    python: str = ""  # A specifier.
    variables: tuple[str, ...] = ()  # Each as NAME=VALUE.
    switch: str = ""  # An option of make, such as tf1.
    left_out: tuple[str, ...] = ()  # Packages that the project lists, that cannot be installed, and that it can spare.
    reason: str = ""

    def __str__(self) -> str:
        parts = [*self.pip, *self.conda, *self.variables]
        if self.python:
            parts.append(f"python{self.python}")
        if self.switch:
            parts.append(f"--{self.switch}")
        parts += [f"no {package}" for package in self.left_out]
        return ", ".join(parts)


@frozen(kw_only=True)
class Tried:
    files: tuple[str, ...] = ()  # Where the commands start, as paths inside the project. Empty for the whole project.
    fixes: tuple[Fix, ...] = ()
    # The packages that the user has typed for any of the commands. The next command must not lose them.
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
