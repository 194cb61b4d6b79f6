"""Installing the default lock against pixi, and what `sync` and `run` cost in sync. It takes 20 GB of disk."""

import shutil
from pathlib import Path

from tests.programs import tool
from tests.proof.harness import run, workspace
from tests.tools.bench_lock import PIXI_TOML
from tests.tools.timing import ENVGEN, Job, bare_imports, compare


class Installer:
    """One tool, with a project and caches of its own. Both are on one disk, so that it can make hard links."""

    def __init__(self, project: Path, environment: str, cache_variables: tuple[str, ...]) -> None:
        self.project, self.environment, self.caches = project, project / environment, project / "caches"
        self.variables = {name: str(self.caches / name) for name in cache_variables}
        project.mkdir()

    def job(self, title: str, command: list[str | Path], *, without: tuple[Path, ...] = ()) -> Job:
        def clear() -> None:
            for directory in without:
                shutil.rmtree(directory, ignore_errors=True)

        return Job(title, command, self.project, clear, env=self.variables)

    def cold(self, name: str, command: list[str | Path]) -> Job:
        return self.job(f"`{name} install`, empty caches", command, without=(self.environment, self.caches))

    def warm(self, name: str, command: list[str | Path]) -> Job:
        return self.job(f"`{name} install`, warm caches", command, without=(self.environment,))


def main() -> None:
    with workspace() as folder:
        pixi = Installer(folder / "pixi", ".pixi", ("PIXI_CACHE_DIR",))
        (pixi.project / "pixi.toml").write_text(PIXI_TOML)
        run(tool("pixi"), "lock", cwd=pixi.project, **pixi.variables)
        pixi_install: list[str | Path] = [tool("pixi"), "install", "--frozen"]

        envgen = Installer(folder / "envgen", "env", ("ENVGEN_CACHE_DIR", "UV_CACHE_DIR"))
        run(ENVGEN, "make", "--gpu", "rtx3080", cwd=envgen.project)
        place = ["--prefix", str(envgen.environment)]
        install: list[str | Path] = [ENVGEN, "install", *place]

        # The targets, 0.3 and 1.5, do not count the first import of a lock, which pixi does not make.
        envgen.variables["ENVGEN_SKIP_IMPORT"] = "1"
        compare(1, pixi.cold("pixi", pixi_install), envgen.cold("envgen", install))
        compare(7, pixi.warm("pixi", pixi_install), envgen.warm("envgen", install))
        # Large files are linked into one environment only, so a second one of the same packages must copy them.
        second = envgen.project / "second"
        beside: list[str | Path] = [ENVGEN, "install", "--prefix", str(second)]
        compare(
            3,
            pixi.warm("pixi", pixi_install),
            envgen.job("`envgen install`, beside an environment of the same packages", beside, without=(second,)),
        )
        shutil.rmtree(second)
        compare(
            11,
            bare_imports(folder),
            envgen.job("`envgen sync`, nothing to do", [ENVGEN, "sync", *place]),
            envgen.job("`envgen run true`, in sync", [ENVGEN, "run", *place, "true"]),
            pixi.job("`pixi run true`, in sync", [tool("pixi"), "run", "true"]),
        )


if __name__ == "__main__":
    main()
