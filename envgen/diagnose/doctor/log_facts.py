"""What a log shows of the machine and the stack, before any reasoning about causes."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from envgen.diagnose.doctor.failure import Failure, what_ended
from envgen.diagnose.doctor.log_scan import Hit, Scan, search
from envgen.diagnose.doctor.project_files import ProjectFiles
from envgen.diagnose.doctor.signatures import Package, Role, Signatures, version_key
from envgen.facts import cards
from envgen.facts.matrix import Matrix
from envgen.model.build import Build
from envgen.model.findings import Evidence
from envgen.model.stack import Target
from envgen.model.versions import Driver, cudnn_version, minor, requirement_name, short, sm_name, version_or_none
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request

MAX_EVIDENCE = 4


class LogFacts:
    def __init__(self, matrix: Matrix, signatures: Signatures, scanned: Scan, given: Request, lookup: Lookup) -> None:
        """What is `given` beats what the log says. Its platform is empty where it is not given."""
        self.matrix, self.signatures, self.hits, self.given = matrix, signatures, scanned.hits, given
        self.lookup, self.endings = lookup, scanned.endings
        # Only `envgen try` knows these two. Python is among the packages.
        self.packages: dict[str, str] = {}
        self.project: ProjectFiles | None = None
        self.failures = what_ended(scanned.endings, signatures.common.endings)

    def values(self, name: str) -> list[str]:
        return [hit.value for hit in self.hits.get(name, [])]

    def evidence(self, *names: str) -> tuple[Evidence, ...]:
        """The first line of each name."""
        return in_order([self.hits[name][0].evidence for name in names if name in self.hits])

    def evidence_of(self, name: str, values: Collection[str]) -> tuple[Evidence, ...]:
        return in_order([hit.evidence for hit in self.hits.get(name, []) if hit.value in values])

    def version(self, name: str) -> Version | None:
        """The last one named: an install log ends with what was installed."""
        latest_first = sorted(self.hits.get(name, []), key=lambda hit: hit.last_line)[::-1]
        return next(filter(None, (version_or_none(hit.value) for hit in latest_first)), None)

    def installed(self, package: str) -> Version | None:
        if self.packages:
            return version_or_none(self.packages.get(package, ""))
        return self.version(version_key(package))

    @property
    def python(self) -> Version | None:
        return self.installed("python") or self.version("python")

    def version_of(self, package: str) -> Version | None:
        """Of any package. One that the signatures do not list is looked for only near the failure."""
        if self.packages:
            return self.installed(requirement_name(package))
        name = re.sub(r"[-_.]", "[-_.]", package)
        pattern = re.compile(
            rf"(?<![\w/\\-]){name}(?:==|-| {{2,}}|: )v?(\d+\.\d+(?:\.\d+)*)(?![\w.]*tar)", re.IGNORECASE
        )
        stated = [text for passage in self.endings[:1] for text in pattern.findall(passage.text)]
        return self.installed(package) or (version_or_none(stated[-1]) if stated else None)

    def cudnn(self, name: str) -> Version | None:
        return next(map(cudnn_version, self.values(name)), None)

    # The machine.

    @cached_property
    def platform(self) -> str:
        if self.given.platform:
            return self.given.platform
        if self.card[0] and (implied := cards.platform_implied_by(self.matrix, [self.card[0]])):
            return implied
        # A library that the run opened tells more than a path, which may come from another terminal.
        for library in (*self.values("opened"), *self.values("missing"))[:1]:
            for name, platform in self.matrix.platforms.items():
                if platform.has_cuda and library.endswith(".dll") == platform.cudnn_library.endswith(".dll"):
                    return name
        return next((name for name in self.signatures.common.platforms if name in self.hits), "")

    @cached_property
    def stated_capabilities(self) -> list[Version]:
        stated = map(Version, self.values("capability"))
        return [capability for capability in stated if capability in self.matrix.architecture_of]

    @cached_property
    def card(self) -> tuple[str, tuple[Version, ...]]:
        """A name that `--gpu` takes, and its capabilities. Both are empty where the log names no known card."""
        if self.given.gpus:
            return self.given.gpus[0], self.given.target(self.matrix).capabilities
        stated = self.stated_capabilities
        # Of several cards, one that can be used at all is the one that matters.
        stated = [capability for capability in stated if self.matrix.is_served(capability)] or stated
        for text in self.values("card")[:8]:
            name, capability = self._card_in(text)
            if capability and capability in (stated[:1] or [capability]):
                return name, (capability,)
        return (sm_name(stated[0]), (stated[0],)) if stated else ("", ())

    def _card_in(self, text: str) -> tuple[str, Version | None]:
        """The longest start of the text that names cards of one capability."""
        words = re.split(r"\s{2,}|\.\.\.| (?:major|compute\w*|pci|with|which)\b", text)[0].split()[:7]
        for count in range(len(words), 0, -1):
            name = " ".join(words[:count]).strip(".")
            capabilities = {card.capability for card in cards.cards_named(self.matrix, name)}
            capabilities &= self.matrix.architecture_of.keys()
            if len(capabilities) == 1:
                return name, capabilities.pop()
        return "", None

    @cached_property
    def target(self) -> Target:
        drivers = [value for value in self.values("driver") if re.fullmatch(r"[0-9]{3}(\.[0-9]{1,3}){1,2}", value)]
        driver = self.given.driver or next(iter(drivers), None)
        platform = self.matrix.platforms.get(self.platform)
        return Target(
            capabilities=self.card[1],
            cpu_only=self.given.cpu_only or bool(platform and not platform.has_cuda),
            platform=platform,
            driver=Driver(driver) if driver else None,
            wsl=bool("wsl" in self.hits and platform and platform.wsl_host),
            glibc=self.version("glibc"),
        )

    # The run.

    @cached_property
    def opened(self) -> list[str]:
        return list(dict.fromkeys(filter(is_cuda_library, self.values("opened"))))

    @cached_property
    def missing(self) -> list[str]:
        """A library was found after all if it opens later on, or a GPU is listed later on."""
        opened_at = {hit.value: hit.last_line for hit in self.hits.get("opened", [])}
        listed_at = max((hit.last_line for hit in self.gpu_listings), default=0)
        lost = []
        for hit in self.hits.get("missing", []):
            if is_cuda_library(hit.value) and hit.last_line > max(opened_at.get(hit.value, 0), listed_at):
                lost.append(hit.value)
        return list(dict.fromkeys(lost))

    @cached_property
    def gpu_listings(self) -> list[Hit]:
        """Those that no later line takes back: in a log of several runs, the last one counts."""
        denials = [*self.hits.get("registration_skipped", []), *self.hits.get("no_gpu_listed", [])]
        listings = []
        for hit in self.hits.get("gpu_listed", []):
            if not any(no.framework == hit.framework and no.last_line > hit.last_line for no in denials):
                listings.append(hit)
        return listings

    @property
    def fell_back_to_cpu(self) -> bool:
        return "registration_skipped" in self.hits and not self.gpu_listings

    def lists_gpu(self, framework: str) -> bool:
        """Another framework's success says nothing of this one."""
        return any(hit.framework == framework or not (hit.framework and framework) for hit in self.gpu_listings)

    # The frameworks.

    @cached_property
    def frameworks(self) -> list[str]:
        """Those that the log shows, the one that failed first."""
        last_seen: dict[str, int] = {}
        for hits in self.hits.values():
            for hit in hits:
                last_seen[hit.framework] = max(last_seen.get(hit.framework, 0), hit.last_line)
        failed = [framework for failure in self.failures for framework in self._frameworks_in(failure)]
        running = sorted(last_seen, key=last_seen.__getitem__, reverse=True)
        installed = [name for name in self.signatures.framework_logs if self.installed(name)]
        return list(dict.fromkeys(filter(None, [*failed, *running, *installed])))

    def _frameworks_in(self, failure: Failure) -> list[str]:
        packages = [self.signatures.package_of(frame.package) for frame in reversed(failure.frames)]
        # A half may serve another framework too, so it does not show its own.
        in_frames = [package.framework for package in packages if package.role != Role.HALF]
        in_words = search([failure.message], self.signatures.patterns).values()
        return in_frames + [hit.framework for hits in in_words for hit in hits]

    @property
    def framework(self) -> str:
        """The one that the log is about. Empty where it shows none."""
        return next(iter(self.frameworks), "")

    def package_on_the_index(self, name: str) -> Package:
        """As `Signatures.package_of`, for a name that installers use."""
        if framework := self.matrix.framework_of(self.matrix.pip_name(name)):
            return Package(name, Role.FRAMEWORK, framework)
        return self.signatures.package_of(name.replace("-", "_"))

    def title(self, framework: str) -> str:
        """Its name, where the log shows it."""
        return self.matrix.frameworks[framework].title if framework in self.frameworks else "the framework"

    def stated_builds(self, framework: str) -> list[Build]:
        """The matrix's builds of the release that the log names, under the log's own version."""
        version = self.installed(framework)
        if not version:
            return []
        release = Version(version.public)
        series = [build for build in self.matrix.builds(framework) if minor(build.version) == minor(release)]
        same = [build for build in series if build.version == release]
        newest = [replace(build, version=release) for build in series if build.version == series[0].version]
        return same or newest

    def inferred_builds(self, framework: str) -> list[Build]:
        """The newest wheel of each series that opens the libraries that the log names, the newest first."""
        if framework not in self.frameworks or not self.signatures.framework_logs[framework].version_settles_build:
            return []
        names = {name for name in (*self.opened, *self.missing) if not re.search(r"cudnn_|Lt|cudnn$", name)}
        compiled = self.cudnn("cudnn_compiled")
        if not (names or compiled):
            return []
        platform = self.matrix.cuda_platform(self.target).name
        fitting: dict[str, Build] = {}
        for build in self.matrix.gpu_wheels(framework):
            if not build.gpu or (compiled and minor(build.gpu.cudnn) != minor(compiled)):
                continue
            if names <= set(self.matrix.libraries_opened(build.gpu, platform)):
                fitting.setdefault(short(build.version), build)
        return [build for build in fitting.values() if self.platform in build.pythons] or list(fitting.values())

    def series(self, framework: str) -> list[str]:
        """Those that could have written the log, the oldest first."""
        inferred = [short(build.version) for build in reversed(self.inferred_builds(framework))]
        version = self.installed(framework)
        return [short(version)] if version and short(version) in (inferred or [short(version)]) else inferred

    def release_text(self, framework: str) -> str:
        series = self.series(framework)
        span = " to ".join(dict.fromkeys(series[:1] + series[-1:]))
        return f"{self.title(framework)} {span}".strip()

    def summary(self) -> dict[str, object]:
        return {
            "gpu": self.card[0] or None,
            "capability": next(iter(self.card[1]), None),
            "platform": self.platform or None,
            "driver": self.target.driver,
            **{framework: self.series(framework) for framework in self.signatures.framework_logs},
            "frameworks": self.frameworks,
            "opened": self.opened,
            "missing": self.missing,
        }


def in_order(lines: list[Evidence]) -> tuple[Evidence, ...]:
    by_line = {item.line: item for item in reversed(lines)}
    return tuple(by_line[line] for line in sorted(by_line))[:MAX_EVIDENCE]


def is_cuda_library(name: str) -> bool:
    return is_cudnn(name) or bool(re.match(r"(lib)?(cudart|cublas|cufft|curand|cusolver|cusparse)", name))


def is_cudnn(name: str) -> bool:
    return bool(re.match(r"(lib)?cudnn", name))
