"""What the user asks for: the options of `envgen make`, in one spelling."""

from collections.abc import Collection, Mapping
from dataclasses import field, fields, replace
from typing import Any

from packaging.version import Version

from envgen.facts.cards import capabilities_of, is_no_card
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, SWITCHES
from envgen.model.packages import Editable
from envgen.model.records import frozen
from envgen.model.stack import Target
from envgen.model.tables import TableError, convert
from envgen.model.text import command_line, did_you_mean, stored_command_line
from envgen.model.tried import PROJECT_DIRECTORY, Tried
from envgen.model.versions import Driver

LATEST = "latest"
STACK_PINS = ("python", "cuda", "cudnn")
PINS = (*FRAMEWORKS, *STACK_PINS)
_SINGULAR_FLAGS = {"gpus": "--gpu", "channels": "--channel", "indexes": "--index"}
Value = str | bool | tuple[str, ...] | dict[str, Any]


@frozen(kw_only=True)
class Group:
    """Packages that are solved with the rest, and installed only on request."""

    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()


# The keys that only the manifest can set, each a table. A request holds their items, so that it can be hashed.
TABLES: dict[str, Any] = {"groups": dict[str, Group], "variables": dict[str, str]}


@frozen(kw_only=True)
class Request:
    """Outside this class, each framework and each switch is a key like any other: see `given` and `having`."""

    gpus: tuple[str, ...] = ()
    platform: str = ""  # Empty where it is not known yet.
    driver: str | None = None
    wsl: bool = False
    glibc: str | None = None
    frameworks: tuple[tuple[str, str], ...] = ()  # Each one that is named, with its version or LATEST.
    switches: tuple[str, ...] = ()
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    allow_jit: bool = False
    nvcc: bool = False  # The environment gets a toolchain, even if nothing is compiled on install.
    as_of: str | None = None  # YYYY-MM-DD
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()  # Directories, each perhaps with extras: src/lab[plots]
    editable_no_deps: tuple[str, ...] = ()  # Directories whose own requirements are not solved with the rest.
    groups: tuple[tuple[str, Group], ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    name: str | None = None
    # What the directories of `editable`, and of the groups, were found to need. Nobody types this, so it has no key.
    own_packages: tuple[Editable, ...] = ()
    tried: Tried = field(default_factory=Tried)  # Nor this. Its fixes are already among the other fields.

    @classmethod
    def for_target(cls, target: Target, gpus: tuple[str, ...]) -> "Request":
        """For that machine, with nothing pinned."""
        driver = str(target.driver) if target.driver else None
        return cls(gpus=gpus, platform=target.platform_name or "", driver=driver, wsl=target.wsl and bool(driver))

    def given(self) -> dict[str, Value]:
        """What is set, by the keys that options, the manifest and a folder's header all use."""
        values: dict[str, Value] = {}
        for key in fields(self):
            if key.name == "frameworks":
                values.update(self.frameworks)
            elif key.name == "switches":
                values.update(dict.fromkeys(self.switches, True))
            elif key.name in KEYS and (value := getattr(self, key.name)):
                values[key.name] = dict(value) if key.name in TABLES else value
        return values

    def having(self, values: Mapping[str, Any]) -> "Request":
        """A copy with those keys of `given` replaced. None takes a pin away."""
        pins = {name: values.get(name, dict(self.frameworks).get(name)) for name in FRAMEWORKS}
        others = {key: value for key, value in values.items() if key not in FRAMEWORKS and key not in SWITCHES}
        for key in others.keys() & TABLES.keys():
            others[key] = tuple(sorted(dict(others[key]).items()))
        return replace(
            self,
            frameworks=tuple((name, pin) for name, pin in pins.items() if pin is not None),
            switches=tuple(name for name in SWITCHES if values.get(name, name in self.switches)),
            **others,
        )

    def text_of(self, key: str) -> str | None:
        """A pin as it was typed."""
        return dict(self.frameworks).get(key) if key in FRAMEWORKS else getattr(self, key)

    def pin(self, key: str) -> Version | None:
        text = self.text_of(key)
        return Version(text) if text and text != LATEST else None

    @property
    def packages(self) -> tuple[object, ...]:
        """All that decides which other packages stand beside the stack."""
        return self.conda, self.pip, self.groups, self.own_packages, self.as_of

    @property
    def portable_variables(self) -> tuple[tuple[str, str], ...]:
        """Those that need no path of the clone, so that other tools than envgen can set them too."""
        return tuple((name, value) for name, value in self.variables if PROJECT_DIRECTORY not in value)

    @property
    def has_paths(self) -> bool:
        """Whether it refers to the project's directory."""
        return bool(self.own_packages) or self.variables != self.portable_variables

    @property
    def cpu_only(self) -> bool:
        return bool(self.gpus) and all(map(is_no_card, self.gpus))

    def command(self, *flags: str) -> str:
        """The `envgen make` that asks for this, as far as options can, quoted for the user's shell."""
        return command_line(*self._words(), *flags)

    def stored_command(self) -> str:
        """The same for a file, which must come out alike in every shell."""
        return stored_command_line(*self._words())

    def _words(self) -> list[str]:
        words = ["envgen", "make"]
        for key, value in self.given().items():
            if isinstance(value, dict):
                continue
            if isinstance(value, bool):
                words.append(flag_of(key))
                continue
            for item in value if isinstance(value, tuple) else [value]:
                words += [flag_of(key), item]
        return words

    def target(self, matrix: Matrix) -> Target:
        """Raises for a card that is unknown."""
        capabilities = {capability for gpu in self.gpus for capability in capabilities_of(matrix, gpu)}
        return Target(
            capabilities=tuple(sorted(capabilities)),
            cpu_only=self.cpu_only,
            platform=matrix.platforms.get(self.platform),
            driver=Driver(self.driver) if self.driver else None,
            wsl=self.wsl,
            glibc=self.pin("glibc"),
        )


_NO_KEYS = ("frameworks", "switches", "own_packages", "tried")
# The type of each key that a request can be given.
KEYS: dict[str, Any] = {
    **{key.name: key.type for key in fields(Request) if key.name not in _NO_KEYS},
    **dict.fromkeys(FRAMEWORKS, str),
    **dict.fromkeys(SWITCHES, bool),
    **TABLES,
}


def values_of(table: Mapping[str, object], allowed: Collection[str], *place: str | int) -> dict[str, Value]:
    """A table of TOML or JSON as values for `Request.having`. Raises TableError for a key that is not `allowed`."""
    values = {}
    for key, value in table.items():
        if key not in allowed:
            raise TableError((*place, key), f"unknown key. {did_you_mean(key, allowed)}")
        values[key] = convert(value, KEYS[key], *place, key)
    return values


def flag_of(key: str) -> str:
    return _SINGULAR_FLAGS.get(key) or "--" + key.replace("_", "-")
