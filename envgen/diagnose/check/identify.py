"""Which frameworks a listing installs: by pip or by conda, named or brought along, once or twice."""

from envgen.diagnose.check.from_conda import from_conda
from envgen.diagnose.check.from_pip import from_pip
from envgen.diagnose.check.requested import RequestedFramework, joined, packaging_of
from envgen.facts.companions import companion_names
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.findings import Finding, Severity
from envgen.model.stack import Target
from envgen.model.text import listed
from envgen.sources.listing import Entry, Listing, evidence_of


def requested_frameworks(matrix: Matrix, listing: Listing, target: Target) -> list[RequestedFramework]:
    """One for each framework that is there, in the order of a stack."""
    found = (_requested(matrix, listing, framework, target) for framework in FRAMEWORKS)
    return [requested for requested in found if requested]


def _requested(matrix: Matrix, listing: Listing, framework: str, target: Target) -> RequestedFramework | None:
    conda = listing.find(matrix.packages.names[framework], "conda")
    pip = [entry for entry in _pip_entries(matrix, listing, framework) if not _is_met_by(entry, conda, listing)]
    if not (pip or conda or listing.is_export):
        pip, conda = (_brought_along(matrix, listing, framework, manager) for manager in ("pip", "conda"))
        pip = [] if conda else pip
    if pip:
        stubs = packaging_of(matrix, framework).stubs
        main = next((entry for entry in pip if entry.name in stubs), pip[0])
        requested = from_pip(matrix, listing, framework, main, target)
    elif conda:
        requested = from_conda(matrix, listing, framework, conda, target)
    else:
        return None
    if len(pip) + bool(conda) > 1:
        requested.findings.insert(0, _duplicate(matrix, listing, requested, [*pip, *conda[:1]]))
    elif pip and not listing.is_export:
        requested.findings += _brings_a_second(matrix, listing, requested)
    return requested


def _pip_entries(matrix: Matrix, listing: Listing, framework: str) -> list[Entry]:
    """One for each distribution that is a whole copy of the framework."""
    packaging = packaging_of(matrix, framework)
    by_name = {entry.name: entry for entry in listing.find(matrix.packages.names[framework], "pip")}
    if packaging.core and packaging.core not in by_name and listing.is_export:
        return []  # Another package has brought it along, and nobody can import it.
    whole = [entry for name, entry in by_name.items() if name not in packaging.parts]
    return [joined(listing, entry) for entry in whole or list(by_name.values())[:1]]


def _is_met_by(entry: Entry, conda: list[Entry], listing: Listing) -> bool:
    """pip leaves conda's copy alone where it asks for that very version, or where only a mention has asked."""
    if conda and (entry.stated or entry.imported):
        return True
    same = [other.version for other in conda if other.name == entry.name and other.version]
    return listing.kind != "installed" and entry.version in same


def _brought_along(matrix: Matrix, listing: Listing, framework: str, manager: str) -> list[Entry]:
    facts = matrix.frameworks[framework]
    names = [*facts.required_by, *facts.bundled]
    if framework == matrix.defaults.framework:
        names += matrix.packages.need_plain_name
    if manager == "conda":
        names += packaging_of(matrix, framework).for_gpu
    bringers = listing.find(names, manager)
    return [Entry(name=framework, manager=manager, evidence=entry.evidence) for entry in bringers[:1]]


def _duplicate(matrix: Matrix, listing: Listing, requested: RequestedFramework, entries: list[Entry]) -> Finding:
    names = requested.builds[0].distributions if requested.builds else ()
    is_one_version = len({entry.version for entry in entries}) == 1
    is_one_build = is_one_version and all(entry.manager == "pip" and entry.name in names for entry in entries)
    severity: Severity = "warning" if is_one_build and listing.kind != "installed" else "error"
    copies = listed(f"{entry.name}{entry.specifier} from {entry.manager}" for entry in entries)
    result = "The result is a mix of both."
    if is_one_build:
        result = "They hold the same build, but removing one breaks the other."
    title = matrix.frameworks[requested.framework].title
    message = f"There is more than one {title}: {copies}. They overwrite each other's files. {result}"
    return Finding(FRAMEWORKS[requested.framework].duplicate_code, severity, message, evidence=evidence_of(*entries))


def _brings_a_second(matrix: Matrix, listing: Listing, requested: RequestedFramework) -> list[Finding]:
    framework, facts = requested.framework, matrix.frameworks[requested.framework]
    bringers = listing.find([*companion_names(matrix, framework), *facts.required_by], "conda")
    if requested.entry.name != framework and framework == matrix.defaults.framework:
        bringers += listing.find(matrix.packages.need_plain_name, "pip")
    if not bringers:
        return []
    first = bringers[0]
    message = f"{first.name} from {first.manager} brings a second {facts.title}, and the two overwrite each other."
    evidence = evidence_of(first, requested.entry)
    return [Finding(FRAMEWORKS[framework].duplicate_code, "warning", message, evidence=evidence)]
