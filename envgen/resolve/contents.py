"""The packages that an environment asks conda and pip for, each with its reason."""

from collections.abc import Iterator
from dataclasses import field

from envgen.facts.companions import accepted_specifiers, companion_requirements, is_companion
from envgen.facts.constraints import Constraint
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import Build, BuildSource
from envgen.model.packages import Extra, Limit, Line, Lines
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.model.versions import requirement_name, short, specifier_of
from envgen.resolve.cuda_packages import cuda_packages
from envgen.resolve.extras import with_extras
from envgen.resolve.resolver import Resolver
from envgen.resolve.tested import Fragile, fragile_packages, tested_limits, with_limits
from envgen.resolve.toolchain import PREBUILT, Toolchain, toolchain_for
from envgen.resolve.wishes import extras_of, pip_name_of
from envgen.rules.constraints import broken_constraints, caps_in_force, limits_of, needs_of, rows_for

__all__ = ["Contents", "Lines", "contents_of"]


@frozen(kw_only=True)
class Contents(Lines):
    """`conda` and `pip` are the lines of environment.yml."""

    required: Lines  # What the lock must meet: the same lines, without the limits that may give way.
    tested: dict[str, str]  # Those limits for the lock, such as "<2.6", by pip's name.
    fragile: tuple[Fragile, ...]  # The ones among them that environment.yml has.
    channels: tuple[str, ...]
    groups: dict[str, Lines] = field(default_factory=dict)  # What each adds. environment.yml does not ask for it.
    pins: tuple[str, ...]  # What a later `conda install` must keep to.
    own_indexes: dict[str, str] = field(default_factory=dict)  # For each package from a framework's own index.
    chosen: tuple[str, ...] = ()  # The pip packages whose versions envgen chose, and not the user.
    # Whether pip, given the project's own packages, would find their frameworks there, and add no second copy.
    meets_own_packages: bool = True
    toolchain: Toolchain | None = None


def contents_of(resolver: Resolver, choice: Choice) -> Contents:
    return _Assembly(resolver, choice).contents()


class _Assembly:
    def __init__(self, resolver: Resolver, choice: Choice) -> None:
        self.matrix, self.request, self.choice = resolver.matrix, resolver.request, choice
        self.extras, self.learned = resolver.extras, resolver.learned
        # These are for other platforms. They stay as they were typed, and pip passes over them.
        here = set(self.extras)
        self.elsewhere = [extra for extra in extras_of(self.request) if extra not in here]
        self.asked = {pip_name_of(self.matrix, extra) for extra in self.extras}
        self.own_indexes: dict[str, str] = {}
        self.toolchain = toolchain_for(self.matrix, self.request, self.extras, choice, resolver.target)

    def contents(self) -> Contents:
        matrix, choice = self.matrix, self.choice
        cuda = cuda_packages(matrix, choice, self.request.platform)
        conda = [Line(f"python={choice.python}"), Line("pip"), *map(Line, cuda.pins), *cuda.conda]
        pip: list[Line] = []
        pins: list[str] = []
        for build in choice.builds:
            if build.source == BuildSource.CONDA:
                specs = self._conda_specs(build)
                conda += [Line(f"{matrix.defaults.channel}::{spec}") for spec in specs]
                pins += specs
            else:
                pip += self._wheels(build)
                names = matrix.packages.names[build.framework]
                pins += [f"{name} <0a0" for name in names if name not in matrix.foreign.uninspected]
        pip += cuda.pip
        conda += self.toolchain.conda if self.toolchain else ()
        chosen = tuple(requirement_name(line.text) for line in pip)

        self._find_cpu_builds()
        caps = caps_in_force(matrix, choice)
        others = self._others("", [Line(cap.requirement, cap.reason) for cap in caps], list(self._needs()))
        required = Lines(conda=_without_repeats([*conda, *others.conda]), pip=_without_repeats([*pip, *others.pip]))
        tested = tested_limits(matrix, choice, self.extras)
        fragile = fragile_packages(matrix, choice, tested, required, self.learned)
        users = self.asked | {extra.name for extra in self.elsewhere}
        written = with_limits(matrix, required, fragile, users - set(chosen))
        return Contents(
            channels=tuple(dict.fromkeys([*self.request.channels, matrix.defaults.channel])),
            conda=written.conda,
            pip=written.pip,
            required=required,
            tested={name: f"<{limit}" for name, limit in tested.items()},
            fragile=fragile,
            groups={name: self._others(name, [], []) for name, _ in self.request.groups},
            pins=(*pins, *cuda.pins, *(cap.requirement for cap in caps)),
            own_indexes=self.own_indexes,
            chosen=chosen,
            toolchain=self.toolchain,
            meets_own_packages=not self.request.editable_no_deps
            and all(self._is_met(extra, chosen) for extra in self.extras if extra.is_own),
        )

    def _others(self, group: str, caps: list[Line], needs: list[Line]) -> Lines:
        """What stands beside the stack, in one group or in none, shared out between conda and pip."""
        rows = self._rows_of_extras(group)
        wanted = [*caps, *needs, *self._pip_extras(group), *(Line(row.requirement, row.reason) for row in rows)]
        from_conda = self._conda_extras(group, rows)
        for line in wanted:
            name, is_plain = requirement_name(line.text), not set("@;[") & set(line.text)
            if name in self.matrix.packages.always_from_conda and is_plain:
                from_conda.setdefault(name, []).append(Line(line.text.replace(" ", ""), line.reason))
        # conda runs `pip install -U`, so a package that conda supplies must not be named under pip.
        pip = [line for line in wanted if requirement_name(line.text) not in from_conda]
        pip += [Line(extra.text) for extra in self.elsewhere if extra.group == group]
        conda = [line for lines in from_conda.values() for line in lines]
        return Lines(conda=_without_repeats(conda), pip=_without_repeats(pip))

    def _rows_of_extras(self, group: str) -> list[Constraint]:
        """The constraints that hold whichever releases the extras get. The lock finds the others."""
        stack = with_extras(self.matrix, self.choice, [extra for extra in self.extras if extra.group == group])
        told = {broken.constraint.package for broken in broken_constraints(self.matrix, stack)}
        # The user's own address stands, and so does a framework.
        told |= {extra.name for extra in self.extras if "@" in extra.text} | self.matrix.frameworks.keys()
        rows = []
        for row in rows_for(self.matrix, stack):
            if not (row.stated or row.package in told or any(map(row.holds_for, stack.builds))):
                rows.append(row)
        return rows

    def _conda_specs(self, build: Build) -> list[str]:
        """conda-forge lacks the bundled packages for some variants, so they come only when asked for."""
        specs = {requirement_name(spec): spec for spec in build.conda}
        for name, version in build.bundled.items():
            if name in self.asked and name not in build.distributions:
                specs.setdefault(name, f"{name}={version}")
            else:
                specs.pop(name, None)
        return [f"{build.distributions[0]}={build.version}={build.conda_build}", *specs.values()]

    def _wheels(self, build: Build) -> list[Line]:
        name = FRAMEWORKS[build.framework].distribution(self.matrix, build, self.asked)
        local = f"+{build.local}" if build.local else ""
        extra = f"[{build.extra}]" if build.extra else ""
        lines = [Line(f"{name}{extra}=={build.full_version}")]
        plain = []
        for companion, version in build.bundled.items():
            last_python = self.matrix.companion_pythons.get(companion, {}).get(short(build.version))
            has_wheel = companion not in build.without and (
                not last_python or self.choice.python.release[:2] <= last_python.release
            )
            if companion in build.without and companion in self.asked:
                # The index has no variant of its own for this build. The plain release goes with it.
                plain.append(Line(f"{companion}=={version}", f"the release for {build}"))
            elif has_wheel or companion in self.asked:
                lines.append(Line(f"{companion}=={version}{local}", f"the release for {build}"))
        if build.source == BuildSource.INDEX:
            index = f"{self.matrix.frameworks[build.framework].index.rstrip('/')}/{build.local}"
            self.own_indexes |= {requirement_name(line.text): index for line in lines}
        return lines + plain + [Line(text, f"{build} needs it, and does not say so") for text in build.pins]

    def _find_cpu_builds(self) -> None:
        """A version such as 2.3.0+cpu is only on its framework's index, unless the user has named another."""
        for facts in self.matrix.frameworks.values():
            if facts.index and not self.request.indexes and not self.choice.build_of(facts.name):
                for extra in self.extras:
                    if extra.name in (facts.name, *facts.bundled) and extra.specifier.endswith("+cpu"):
                        self.own_indexes[extra.name] = f"{facts.index.rstrip('/')}/cpu"

    def _needs(self) -> Iterator[Line]:
        for build in self.choice.builds:
            for need in needs_of(self.matrix, build):
                yield Line(need.requirement, need.reason)
            yield from FRAMEWORKS[build.framework].packages_for(self.matrix, build, self.request.switches)
        if self.toolchain:
            yield from self.toolchain.pip

    def _is_in_the_stack(self, extra: Extra) -> bool:
        name = pip_name_of(self.matrix, extra)
        framework = self.matrix.framework_of(name)
        return any(build.framework == framework or name in build.bundled for build in self.choice.builds)

    def _is_met(self, extra: Extra, wheels: tuple[str, ...]) -> bool:
        """False where pip would bring a framework under another name, or with a CUDA of its own."""
        build = self.choice.build_of(self.matrix.framework_of(extra.name) or "")
        if not build or extra.group:
            return True
        is_installed = extra.name in wheels or (build.source == BuildSource.CONDA and extra.name == build.framework)
        return is_installed and ("[" not in extra.text or f"[{build.extra}]" in extra.text)

    def _beside_the_stack(self, manager: str, group: str) -> list[Extra]:
        own = [extra for extra in self.extras if extra.manager == manager and extra.group == group]
        return [extra for extra in own if not self._is_in_the_stack(extra)]

    def _pip_extras(self, group: str) -> Iterator[Line]:
        prebuilt = {extra.name for extra in self.extras if extra.reason == PREBUILT and "@" in extra.text}
        for extra in self._beside_the_stack("pip", group):
            if extra.name in prebuilt and extra.reason != PREBUILT:
                continue  # The wheel's address takes the place of this line.
            owners = [build for build in self.choice.builds if is_companion(self.matrix, extra.name, build)]
            if owners and "@" not in extra.text:
                yield from self._companion(extra, owners[0])
            else:
                yield Line(extra.text, _reason_of(extra))

    def _companion(self, extra: Extra, build: Build) -> list[Line]:
        """The nearest of the companion's releases for this build that the user's own bounds admit."""
        from envgen.model.specs import can_meet

        accepted = accepted_specifiers(self.matrix, extra.name, build)
        fitting = next((specifier for specifier in accepted if can_meet(extra.specifier, specifier)), None)
        needed = [
            Line(text, f"for {extra.name}") for text in companion_requirements(self.matrix, extra.name, build)[1:]
        ]
        if extra.brought_by and fitting and extra.text == extra.name:
            return [Line(extra.name + fitting, f"for {extra.brought_by}, the release for {build}"), *needed]
        if not fitting or extra.specifier.startswith("=="):
            return [Line(extra.text), *needed]
        requirement, semicolon, marker = extra.text.partition(";")
        text = f"{requirement.strip()}{',' if extra.specifier else ''}{fitting}{semicolon}{marker}"
        return [Line(text, f"the release for {build}"), *needed]

    def _conda_extras(self, group: str, rows: list[Constraint]) -> dict[str, list[Line]]:
        """By pip's name. Each stays within the builds' limits, and within what --pip asked of the same package."""
        extras = self._beside_the_stack("conda", group)
        if not extras and all(build.source != BuildSource.CONDA for build in self.choice.builds):
            return {}
        from envgen.model.specs import parse_conda

        matrix, limits = self.matrix, limits_of(self.matrix, self.choice)
        for row in rows:
            earlier = limits[row.package].specifier if row.package in limits else ""
            limits[row.package] = Limit(",".join(filter(None, [earlier, row.specifier])), row.reason)
        wanted = {extra.text: pip_name_of(matrix, extra) for extra in extras}
        for conda_name in matrix.packages.shared_with_conda:
            name = matrix.pip_name(conda_name)
            if not group and name in limits and limits[name].has_ceiling and name not in wanted.values():
                wanted[conda_name] = name
        lines: dict[str, list[Line]] = {}
        for text, name in wanted.items():
            limit = limits.get(name) or Limit("", "also asked of pip")
            of_pip = [extra for extra in self.extras if extra.manager == "pip" and extra.name == name]
            specifier = ",".join(filter(None, [limit.specifier, *(extra.specifier for extra in of_pip)]))
            looked_up = [extra.reason for extra in [*of_pip, *extras] if pip_name_of(matrix, extra) == name]
            reason = next(filter(None, looked_up), "")
            line = Line(text, reason)
            if specifier:
                line = Line(parse_conda(text).narrowed(specifier), reason or limit.reason)
            lines.setdefault(name, []).append(line)
        return lines


def _reason_of(extra: Extra) -> str:
    if extra.reason or not extra.brought_by:
        return extra.reason
    return f"for {extra.brought_by}"


def _without_repeats(lines: list[Line]) -> tuple[Line, ...]:
    """Old pip refuses a name that stands twice, so one line takes the plain bounds of the others."""
    merged: dict[str, Line] = {}
    for line in lines:
        is_plain = line.is_plain
        key = requirement_name(line.text) if is_plain else line.text
        earlier = merged.get(key)
        if not earlier:
            merged[key] = line
        elif is_plain:
            name = earlier.text.removesuffix(specifier_of(earlier.text))
            clauses = f"{specifier_of(earlier.text)},{specifier_of(line.text)}".split(",")
            merged[key] = Line(name + ",".join(dict.fromkeys(filter(None, clauses))), earlier.reason or line.reason)
    return tuple(merged.values())
