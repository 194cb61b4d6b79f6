"""One folder as it should be: a resolved request, rendered."""

import json
import os
import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from envgen.facts.cards import NO_CARD
from envgen.facts.schema import Architecture
from envgen.frameworks import passes
from envgen.make.runtime_wheel import build_files, runtime_wheel
from envgen.model import seal
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra, Lines
from envgen.model.records import frozen
from envgen.model.stack import Choice, Target
from envgen.model.text import listed, stored_command_line
from envgen.model.versions import Driver, short, sm_name
from envgen.model.wheel import Wheel
from envgen.project.editables import with_own_packages
from envgen.project.folder import Output
from envgen.project.header import Header, Origin, StackRecord, ToolchainRecord, WheelRecord
from envgen.project.naming import environment_name
from envgen.project.team_templates import Templates
from envgen.project.templating import render
from envgen.resolve.contents import Contents, contents_of
from envgen.resolve.hints import alternatives, resolve
from envgen.resolve.remarks import driver_range, minimum_driver
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.values import checked

if TYPE_CHECKING:
    from envgen.infer.attempts import Attempts
    from envgen.make.sandbox import Sandbox

CPU = "cpu"  # Stands for the architecture in the name of a folder without CUDA.
_FREE_TEXT = {"channels", "indexes", "variables", "name"}  # The keys of a request, besides its packages.


@frozen(kw_only=True)
class Order:
    """A request for one folder, and where it came from."""

    resolver: Resolver
    manifest: bool = False
    overrides: str = ""
    driver_detected: bool = False  # Nobody typed the request's driver.
    flags: tuple[str, ...] = ()  # What the commands in its hints end with.
    base: Path = Path()  # The project's directory, where the request's paths start.
    root: str = ""  # The way there from the folder, if the request has any paths.
    output: Output = field(default_factory=lambda: Output(Path()))  # Where the folder goes.
    project: str = ""  # Starts the name of a new folder's environment. Empty where the user has chosen a name.
    templates: Templates = field(default_factory=Templates)
    date_is_typed: bool = False  # By --as-of. Any other date gives way to an index that has no upload dates.
    pip_files: dict[str, str] | None = None  # See Header. None keeps those that the folder has for the same packages.
    inference: "Attempts | None" = None  # With --from.
    inferred: str = ""  # See Header.

    def placed_in(self, output: Output) -> "Order":
        """For a folder under `output`, and with what the project's own packages require now."""
        resolver = self.resolver
        request = with_own_packages(resolver.matrix, resolver.request, self.base)
        if not request.has_paths:
            return replace(self, output=output)
        root = Path("..", os.path.relpath(self.base.resolve(), output.path.resolve())).as_posix()
        return replace(self, resolver=resolver.on(request), root=root, output=output)

    def with_request(self, request: Request) -> "Order":
        return replace(self, resolver=Resolver(self.resolver.matrix, request)).placed_in(self.output)

    def with_learned(self, learned: Sequence[Extra]) -> "Order":
        resolver = self.resolver
        return replace(self, resolver=Resolver(resolver.matrix, resolver.request, learned))


@frozen(kw_only=True)
class Plan:
    order: Order
    name: str
    header: Header
    choice: Choice
    contents: Contents
    glibc: Version
    driver: str | None  # In words. None without a card.
    environment: str
    wheel: Wheel
    added_files: dict[str, str]  # The text of each file that the team's templates add.

    @property
    def request(self) -> Request:
        """As the folder records it."""
        return self.header.request

    @property
    def environment_name(self) -> str:
        return environment_name(self.header.project, self.name)


def plan_folder(order: Order) -> Plan:
    """Raises the refusal of a request that gets no stack."""
    matrix, choice = order.resolver.matrix, _resolved(order)
    resolver = _as_recorded(order, choice)
    request, target = resolver.request, resolver.target
    architecture = matrix.architecture_of[target.capabilities[0]] if target.capabilities else None

    contents = contents_of(resolver, choice)
    wheel = runtime_wheel(matrix, request, choice, contents.pins, build_files(choice, contents.toolchain))
    glibc = target.glibc or matrix.defaults.glibc
    name = _folder_name(resolver, choice, architecture.name if architecture else CPU)
    header = Header(
        request=request,
        project=order.output.project_name_for(name, order.project),
        manifest=order.manifest,
        overrides=order.overrides,
        root=order.root,
        templates=order.templates.digest,
        learned=resolver.learned,
        inferred=order.inferred,
        capabilities=_served(resolver, choice, architecture),
        stack=StackRecord.of(choice, architecture.name if architecture else CPU),
        toolchain=_toolchain_record(contents),
        wheel=WheelRecord(file=wheel.file, sha256=wheel.sha256),
        inputs=_lock_inputs(request, contents, glibc, wheel),
    )
    driver = driver_range(resolver, choice)
    sandbox = _sandbox(order, name, header, minimum_driver(resolver, choice)) if order.templates.sources else None
    added_files = sandbox.added_files() if sandbox else {}
    header = replace(header, files={file: seal.checksum(text) for file, text in added_files.items()})
    header = replace(header, pip_files=_pip_files(order, name, header))
    serves_all = architecture and header.capabilities == matrix.served_capabilities(architecture)
    environment = render(
        "environment.yml.j2",
        name=environment_name(header.project, name),
        request=request,
        choice=choice,
        contents=contents,
        channels=contents.channels,
        pip_options=_pip_options(header, contents),
        editables=_editable_lines(header),
        builds=_build_commands(header),
        wheel=wheel.file,
        architecture=architecture,
        capabilities=header.capabilities,
        examples=architecture.examples if architecture and serves_all else "",
        driver=driver,
        macos=matrix.platforms[request.platform].macos,
        from_manifest=order.manifest,
        records=seal.record_lines(header.records()),
    )
    return Plan(
        order=order,
        name=name,
        header=header,
        choice=choice,
        contents=contents,
        glibc=glibc,
        driver=driver,
        environment=seal.sealed(sandbox.extended(environment) if sandbox else environment),
        wheel=wheel,
        added_files=added_files,
    )


def _resolved(order: Order) -> Choice:
    try:
        return resolve(order.resolver, order.flags)
    except EnvgenError as error:
        # The hinted commands make a folder beside the manifest, and its owner wants to mend the manifest itself.
        nearest = alternatives(order.resolver) if order.manifest else []
        edits = _edits_towards(order.resolver.request, nearest[0]) if nearest else ""
        if not edits:
            raise
        refusal = error.finding
        fix = f"{refusal.fix}\nTo get the first of these from envgen.toml, {edits}."
        raise EnvgenError(refusal.code, refusal.message, fix, after=error.findings[:-1]) from None


def _toolchain_record(contents: Contents) -> ToolchainRecord | None:
    if not (own := contents.toolchain):
        return None
    return ToolchainRecord(cuda=own.cuda, locked=own.is_locked, architectures=own.architectures, packages=own.packages)


def _edits_towards(request: Request, other: Request) -> str:
    given, wanted = request.given(), other.given()
    edits = []
    for key in given | wanted:
        old, new = given.get(key), wanted.get(key)
        if isinstance(old, tuple) and isinstance(new, tuple | None):
            edits += [f"take {item} out of {key}" for item in old if item not in (new or ())]
        elif old != new:
            edits.append(f"set {key} = {json.dumps(new)}" if new else f"take out {key}")
    return listed(edits)


def _sandbox(order: Order, name: str, header: Header, driver: Driver | None) -> "Sandbox":
    """Teams' templates rely on these variables, which docs/templates.md lists. Add to them, and change none."""
    from envgen.make.sandbox import Sandbox

    request, stack = header.request, header.stack
    folder, project = order.output.path.resolve() / name, order.base.resolve()
    values = {
        "name": environment_name(header.project, name),
        "environment": request.name or "",
        "folder": Path(os.path.relpath(folder, project)).as_posix(),
        "project": Path(os.path.relpath(project, folder)).as_posix(),
        "platform": request.platform,
        "architecture": stack.architecture,
        "capabilities": list(map(str, header.capabilities)),
        "driver": str(driver or ""),
        "frameworks": {framework: str(version) for framework, version in stack.builds.items()},
        "python": str(stack.python),
        "cuda": str(stack.cuda or ""),
        "cudnn": str(stack.cudnn or ""),
        "conda": list(request.conda),
        "pip": list(request.pip),
        "groups": [group for group, _ in request.groups],
        "variables": dict(request.variables),
    }
    return Sandbox(order.templates, values)


def origin_of(order: Order) -> Origin | None:
    """What the folder of an order would record of it. None for one that is refused."""
    choice = order.resolver.best
    return Origin(_as_recorded(order, choice).request, order.manifest, order.overrides, order.root) if choice else None


def with_recorded_request(order: Order) -> Order:
    """An inferred order, with the request that an earlier lock led it to. So nothing is looked up or tried again."""
    for folder in order.output.folders if order.inferred else []:
        if folder.header and folder.header.inferred == order.inferred and not folder.is_copy:
            machine = {key: getattr(order.resolver.request, key) for key in ("gpus", "driver", "wsl")}
            recorded = order.with_request(checked(order.resolver.matrix, folder.header.request).having(machine))
            return recorded if recorded.resolver.best else order
    return order


def digest_of_request(order: Order, typed: Request) -> str:
    """The same for all the machines that would share the order's folder.

    What was typed counts apart, because it never gives way, while the same thing does where it was inferred.
    """
    origin = origin_of(order)
    request = origin.request if origin else order.resolver.request
    binding = [typed.frameworks, typed.python, typed.conda, typed.pip]
    return seal.digest([request.stored_command(), request.variables, repr(request.tried), binding])[:16]


def _as_recorded(order: Order, choice: Choice) -> Resolver:
    """The most general request that gets the same stack, so that the machines that share a folder write it alike."""
    resolver = order.resolver
    matrix, capabilities = resolver.matrix, resolver.target.capabilities
    if not capabilities:
        return resolver.on(replace(resolver.request, gpus=(NO_CARD,)))
    if order.driver_detected:
        # Updating a driver that decides nothing must change no file.
        any_driver = resolver.on(replace(resolver.request, driver=None, wsl=False))
        if any_driver.best == choice:
            resolver = any_driver
    any_card = resolver.on(replace(resolver.request, gpus=(matrix.architecture_of[capabilities[0]].name,)))
    if any_card.best == choice:
        return any_card
    return resolver.on(replace(resolver.request, gpus=tuple(map(sm_name, capabilities))))


def _served(resolver: Resolver, choice: Choice, architecture: Architecture | None) -> tuple[Version, ...]:
    if not architecture:
        return ()
    return tuple(cc for cc in architecture.capabilities if passes(resolver.matrix, choice, Target(capabilities=(cc,))))


def _folder_name(resolver: Resolver, choice: Choice, architecture: str) -> str:
    """A framework that only an extra package brings is not in it, so that adding a package renames nothing."""
    matrix, request = resolver.matrix, resolver.request
    parts = [request.name, architecture]
    for wish, build in zip(resolver.wishes, choice.builds, strict=True):
        if not wish.is_added:
            parts.append(matrix.frameworks[build.framework].short + short(build.version))
    parts.append(matrix.platforms[request.platform].folder_suffix)
    return "-".join(filter(None, parts))


def _lock_inputs(request: Request, contents: Contents, glibc: Version, wheel: Wheel) -> str:
    specs: list[object] = [*_texts(contents), *({name: _texts(lines)} for name, lines in contents.groups.items())]
    places = [contents.channels, request.indexes, contents.own_indexes]
    return seal.digest([request.platform, str(glibc), request.as_of, places, specs, wheel.file])[:16]


def _texts(lines: Lines) -> list[list[str]]:
    return [[line.text for line in half] for half in (lines.conda, lines.pip)]


def _editable_lines(header: Header) -> list[str]:
    """As pip takes them in the folder. It splits such a line as a shell would."""
    plain = [package for package in header.request.own_packages if not header.compiles(package)]
    paths = [posixpath.join(header.root, package.path) for package in plain if not package.group]
    return [f"-e {shlex.quote(posixpath.normpath(path))}" for path in dict.fromkeys(paths)]


def _build_commands(header: Header) -> list[str]:
    """For those who install with conda, whose pip would hide PyTorch from the build."""
    own = [package for package in header.request.own_packages if header.compiles(package)]
    return [stored_command_line(*package.build_command(package.path)) for package in own if not package.group]


def _pip_files(order: Order, name: str, header: Header) -> dict[str, str]:
    if order.pip_files is not None:
        return order.pip_files
    earlier = order.output.home_of(name, header).header
    return earlier.pip_files if earlier and earlier.inputs == header.inputs else {}


def _pip_options(header: Header, contents: Contents) -> list[str]:
    # A framework's own index also holds stale copies of other packages, so pip is shown only the pages that it needs.
    pages = [f"--find-links {index}/{package}/" for package, index in contents.own_indexes.items()]
    files = [f"{package} @ {address}" for package, address in sorted(header.pip_files.items())]
    return [*(f"--extra-index-url {index}" for index in header.request.indexes), *pages, *files]


def read_back(plan: Plan) -> None:
    """Proves that a YAML reader finds in the file just what was meant, before it is written."""
    request = plan.request
    if not (any(request.packages) or request.given().keys() & _FREE_TEXT or plan.order.templates.sources):
        return  # It holds no text of the user's, and the reader is slow to import.
    from ruamel.yaml import YAML

    document, contents = YAML(typ="safe").load(plan.environment), plan.contents
    pip = [*_pip_options(plan.header, contents), *(line.text for line in contents.pip)]
    pip += _editable_lines(plan.header) if contents.meets_own_packages else []
    pip += [f"./{plan.wheel.file}"]
    meant = [plan.environment_name, list(contents.channels), [*(line.text for line in contents.conda), {"pip": pip}]]
    found = [document["name"], document["channels"], document["dependencies"]]
    if found != meant or document.get("variables", {}) != dict(plan.request.portable_variables):
        raise AssertionError(f"the environment.yml of {plan.name} does not read back as it was rendered")
