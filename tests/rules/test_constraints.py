"""Every row of the table of constraints, through the four commands."""

from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import load_matrix
from envgen.facts.overrides import matrix_with
from envgen.model.build import BuildSource
from envgen.project.folder import Folder
from envgen.rules.constraints import caps_of, needs_of
from tests.diagnose.verify.conftest import install, prefix  # noqa: F401

MATRIX = load_matrix()
EVERY_ROW = pytest.mark.parametrize("row", MATRIX.constraints.values(), ids=MATRIX.constraints)
MAKE = ("make", "--gpu", "rtx3080")


class Example:
    """Versions under which a row holds, and a version of its package that breaks it. That is None for a missing one."""

    def __init__(self, row):
        self.platform = row.platforms[0] if row.platforms else "linux-64"
        self.holding = {releases.package: self._version_in(row, releases) for releases in row.when}
        self.breaking = self._breaking(row) if row.specifier else None
        self.versions = self.holding | ({row.package: self.breaking} if self.breaking else {})
        if not self.versions.keys() & MATRIX.frameworks.keys():
            self.versions["torch"] = Version("2.4.1")

    def _wheels(self, framework):
        builds = [build for build in MATRIX.builds(framework) if self.platform in build.pythons]
        return [build for build in builds if build.source == BuildSource.PYPI] or builds

    def _version_in(self, row, releases):
        if releases.package in MATRIX.frameworks:
            # The first, since later patches often state the limit themselves.
            return min(build.version for build in self._wheels(releases.package) if row.holds_for(build))
        if releases.package == row.package and row.specifier.startswith("=="):
            return Version(row.specifier.removeprefix("=="))
        if releases.end:
            *start, last = releases.end.release
            return Version(".".join(map(str, [*start, last - 1])))
        return releases.first or Version("1.0")

    def _breaking(self, row):
        if row.package in MATRIX.frameworks:
            versions = [build.version for build in MATRIX.builds(row.package)]
        else:
            versions = [*(Version(clause.version) for clause in SpecifierSet(row.specifier)), Version("1.0")]
        return next(version for version in versions if version not in SpecifierSet(row.specifier))

    def options(self, versions):
        words = ["--gpu", "none", "--platform", self.platform]
        for name, version in versions.items():
            words += [f"--{name}", version] if name in MATRIX.frameworks else ["--pip", f"{name}=={version}"]
        return words


def write_project(row, versions):
    Path("requirements.txt").write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
    Path("train.py").write_text(f"import {row.uses.partition('.')[0]}\n{row.uses}\n" if row.uses else "")


def tells_of(row, findings):
    return any(row.reason in finding["message"] for finding in findings)


def environment_of(report):
    return Path(report["environments"][0]["directory"], "environment.yml").read_text()


@EVERY_ROW
def test_make_applies_it(envgen, row):
    example = Example(row)
    holding = {name: version for name, version in example.versions.items() if name != row.package}
    holding |= example.holding
    if row.uses:
        write_project(row, holding)
        report = envgen.json("make", "--from", ".", "--no-lock", *example.options({}))
        assert row.requirement in environment_of(report)
        return
    if example.breaking:
        report = envgen.json("make", "--no-lock", *example.options(example.versions), status=None)
        assert row.installs or tells_of(row, report["findings"])
    if not row.stated and row.package not in MATRIX.frameworks:
        lines = environment_of(envgen.json("make", "--no-lock", "--force", *example.options(holding))).splitlines()
        assert any(f"- {row.package}" in line and row.specifier in line for line in lines)


@EVERY_ROW
def test_check_reports_it(envgen, row):
    example = Example(row)
    write_project(row, example.versions)
    path = "."
    if row.installs and row.partial:  # Only a list of what is installed shows that nothing else brings it.
        path = Path("installed.txt")
        path.write_text(
            "Package Version\n------- -------\n" + "".join(f"{n} {v}\n" for n, v in example.versions.items())
        )
    assert tells_of(row, envgen.json("check", path, *example.options({}), status=None)["findings"])


@EVERY_ROW
def test_verify_reports_it(envgen, prefix, row):  # noqa: F811
    example = Example(row)
    for name, version in example.versions.items():
        module = name.replace("-", "_")
        install(prefix, f"{module}-{version}", {f"{module}/__init__.py": ""})
    if "jax" in example.versions:
        install(prefix, f"jaxlib-{example.versions['jax']}", {"jaxlib/__init__.py": ""})
    write_project(row, {})
    options = ["--from", "."] if row.uses else []
    findings = envgen.json("verify", "--prefix", prefix, "--gpu", "none", *options, status=1)["findings"]
    assert tells_of(row, findings) or row.platforms  # This machine has one platform.


@pytest.mark.parametrize(
    ("pins", "code"),
    [
        ("torch==2.0.1 timm==0.3.2", "companion-mismatch"),
        ("tensorflow==2.4.4 keras==2.3.1", "keras-mismatch"),
    ],
)
def test_check_and_make_refuse_the_same_pins_and_make_from_moves_one(envgen, pins, code):
    framework, package = pins.split()
    Path("requirements.txt").write_text(pins.replace(" ", "\n"))
    assert code in envgen.codes("check", "requirements.txt", "--gpu", "t4", "--offline", status=1)
    options = ["--gpu", "t4", "--no-lock"]
    envgen("make", *options, *f"--{framework}".split("=="), "--pip", package, status=1)
    assert package not in environment_of(envgen.json("make", *options, "--from", "requirements.txt"))


def locked(report):
    return {package.name: package.version for package in Folder(Path(report["environments"][0]["directory"])).packages}


def with_row(**row):
    keys = "".join(f'{key} = "{value}"\n' for key, value in row.items())
    Path("envgen.toml").write_text(
        f'pip = ["trainer"]\n[environments.lab]\nmachines = [{{ gpu = "rtx3080" }}]\n[matrix.constraints.ours]\n{keys}'
    )


def test_a_row_holds_for_packages_that_only_the_lock_brings(envgen, mirror):
    mirror.pip("trainer", "1.0", "logger")
    mirror.pip("logger", "1.0", "typeguard")
    with_row(when="logger<2", requirement="typeguard<3", reason="logger fails with typeguard 3")
    report = envgen.json("make")
    assert locked(report)["typeguard"] == "2.13.3"
    assert "Using typeguard<3. Logger fails with typeguard 3." in [finding["message"] for finding in report["findings"]]
    envgen("make", "--check")


def test_where_the_requirement_cannot_hold_the_other_package_moves(envgen, mirror):
    mirror.pip("trainer", "1.0", "logger", "typeguard>=4")
    mirror.pip("logger", "1.0", "typeguard")
    mirror.pip("logger", "2.0", "typeguard")
    with_row(when="logger>=2", requirement="typeguard<3", reason="logger 2 fails with typeguard 3")
    assert locked(envgen.json("make"))["logger"] == "1.0"


def test_where_neither_can_move_the_lock_is_refused(envgen, mirror):
    mirror.pip("trainer", "1.0", "logger", "typeguard>=4")
    mirror.pip("logger", "1.0", "typeguard")
    with_row(when="logger<2", requirement="typeguard<3", reason="logger fails with typeguard 3")
    assert "logger fails with typeguard 3" in envgen("make", status=1).output


def test_a_package_that_an_old_release_needs_is_added(envgen, mirror):
    for name in ("torch-geometric", "torch-scatter", "torch-sparse"):
        mirror.pip(name, "2.0.0")
    assert {"torch-scatter", "torch-sparse"} <= locked(envgen.json(*MAKE, "--pip", "torch-geometric")).keys()


def test_a_teams_caps_and_needs_of_the_first_release_still_work():
    own = {"requirement": "ours<2", "reason": "it fails", "code": "ours", "tensorflow": ["2.9", "2.10"], "torch": ["2"]}
    need = {"requirement": "helper", "reason": "it helps", "torch": ["2.0", "2.0.1"]}
    matrix = matrix_with({"caps": {"ours": own, "numpy-abi": {"requirement": "numpy<1.25"}}, "needs": {"ours": need}})

    def rows(framework, version):
        build = matrix.gpu_wheel(framework, Version(version))
        return {row.requirement for row in [*caps_of(matrix, build), *needs_of(matrix, build)]}

    assert {"ours<2", "numpy<1.25"} <= rows("tensorflow", "2.10.1")
    assert {"ours<2", "helper"} <= rows("torch", "2.0.1")
    assert not {"ours<2", "numpy<2"} & rows("tensorflow", "2.11.0")
    assert "helper" not in rows("torch", "2.1.0")
