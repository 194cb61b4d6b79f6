"""Whether the CUDA extensions of a listing can be built and loaded, by the rules that envgen's own builds follow."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.version import Version

from envgen.diagnose.check.requested import cuda_in, first_named
from envgen.diagnose.check.resolution import Resolution
from envgen.facts.extensions import extension_facts
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource
from envgen.model.codes import LogCode
from envgen.model.findings import Finding
from envgen.model.specs import can_meet
from envgen.model.stack import Target
from envgen.model.versions import minor, short
from envgen.rules import toolchain
from envgen.sources.extensions import extension_in
from envgen.sources.listing import Entry, Listing, evidence_of

# As in +cu12torch2.4cxx11abiFALSE, torch-2.1.0+cu118.html and +pt21cu118.
_MADE_FOR_TORCH = re.compile(r"torch-?([12])\.(\d+)|\+pt([12])(\d+)cu")
_ABI = re.compile(r"cxx11abi(true|false)", re.IGNORECASE)


def extension_findings(matrix: Matrix, listing: Listing, resolution: Resolution, target: Target) -> Iterator[Finding]:
    if target.cpu_only or listing.by_envgen:
        return
    facts = extension_facts()
    torch = resolution.stack.build_of(facts.framework)
    packages = [entry for entry in listing.find(facts.packages) if _has_kernels(entry)]
    for entry in packages:
        yield from _on_this_card(matrix, entry, target)
        if torch and torch.gpu:
            yield from _made_for_this_torch(entry, listing, torch, torch.gpu.cuda)
    if listing.kind in ("installed", "lock"):
        return

    compiled = [entry for entry in packages if entry.manager == "pip" and not _is_prebuilt(entry, listing)]
    compiled += _local_extensions(listing)
    for entry in compiled:
        yield from _isolated(entry, listing, resolution)
    if torch and torch.gpu and (compiled or listing.find(facts.at_run_time)):
        yield from _toolchain(matrix, listing, torch.gpu.cuda, target, is_needed=bool(compiled))


def _has_kernels(entry: Entry) -> bool:
    return can_meet(_public(entry), extension_facts().packages[entry.name].releases)


def _public(entry: Entry) -> str:
    return str(entry.specifier).partition("+")[0]


def _is_prebuilt(entry: Entry, listing: Listing) -> bool:
    """A page of links or another index may have a wheel, unless it is the framework's own."""
    if entry.url:
        return ".whl" in entry.url
    places = [address.value for address in listing.addresses if address.kind in ("index", "page of links")]
    return any("pytorch.org" not in place and "pypi" not in place for place in places)


def _local_extensions(listing: Listing) -> Iterator[Entry]:
    for reference in listing.references:
        extension = extension_in(reference.directory) if reference.directory and reference.is_required else None
        if extension and not extension.switch and extension.evidence != reference.evidence:
            yield Entry(name=reference.location, manager="pip", url=reference.location, evidence=(reference.evidence,))


def _on_this_card(matrix: Matrix, entry: Entry, target: Target) -> Iterator[Finding]:
    """Most code that lists such a package can also do without it."""
    for capability in sorted(target.capabilities)[:1]:
        for finding in toolchain.kernels_run_on_the_card(matrix, entry.name, _public(entry), capability):
            yield replace(finding, severity="warning", evidence=entry.evidence)


def _isolated(entry: Entry, listing: Listing, resolution: Resolution) -> Iterator[Finding]:
    """Only for a line that `pip install -r` reads. A README or a pyproject.toml can turn the isolation off."""
    files = {line.file for line in entry.evidence if Path(line.file).suffix in (".txt", ".yml", ".yaml")}
    if not files or entry.imported or entry.advised:
        return
    torch = resolution.packages.said.get(extension_facts().framework)
    # Before 25.3, pip builds a plain setup.py beside the installed packages. Those of the same run are not there yet.
    is_same_run = torch and torch.manager == "pip" and files & {line.file for line in torch.evidence}
    finding = replace(toolchain.build_needs_torch(entry.url or entry.name), evidence=entry.evidence)
    yield finding if is_same_run and not entry.url else replace(finding, severity="warning")


def _toolchain(
    matrix: Matrix, listing: Listing, cuda: Version, target: Target, *, is_needed: bool
) -> Iterator[Finding]:
    """Unless it `is_needed` to install the listing, only some features compile anything."""
    nvcc, gcc = first_named(listing, extension_facts().nvcc_names), first_named(listing, extension_facts().gcc_names)
    if not (nvcc and nvcc.version and nvcc.manager == "conda") or nvcc.stated:
        return
    findings = [replace(one, evidence=nvcc.evidence) for one in toolchain.nvcc_matches_torch(nvcc.version, cuda)]
    if gcc and (version := _lowest_allowed(gcc)):
        too_new = toolchain.nvcc_accepts_gcc(nvcc.version, version)
        findings += [replace(one, evidence=evidence_of(gcc, nvcc)) for one in too_new]
    # PyTorch asks for no architecture that is newer than its own, so only an older nvcc may not know it.
    for capability in sorted(target.capabilities)[-1:] if minor(nvcc.version) < minor(cuda) else ():
        if not any(toolchain.nvcc_knows_the_card(matrix, cuda, capability)):
            too_old = toolchain.nvcc_knows_the_card(matrix, nvcc.version, capability)
            findings += [replace(one, evidence=nvcc.evidence) for one in too_old]
    for finding in findings:
        yield finding if is_needed else replace(finding, severity="warning")


def _lowest_allowed(entry: Entry) -> Version | None:
    clauses = [clause for clause in entry.specifier if clause.operator in ("==", ">=", "~=")]
    return max((Version(clause.version.removesuffix(".*")) for clause in clauses), default=None)


def _made_for_this_torch(entry: Entry, listing: Listing, torch: Build, cuda: Version) -> Iterator[Finding]:
    """The name of a prebuilt wheel, or of the page that has it, says what it was compiled for."""
    place = extension_facts().packages[entry.name].page.partition("{")[0]
    pages = [address for address in listing.addresses if place and address.value.startswith(place)]
    name = unquote(entry.url or f"{entry.specifier} {pages[0].value if len(pages) == 1 else ''}")
    made_for = _MADE_FOR_TORCH.search(name)
    if not made_for:
        return
    series = Version(".".join(filter(None, made_for.groups())))
    its_cuda, abi = cuda_in(" ".join(re.findall(r"cu\d+", name))), _ABI.search(name)
    if minor(series) != minor(torch.version):
        difference = f"PyTorch {series}, and this installs {short(torch.version)}"
    elif its_cuda and its_cuda.major != cuda.major:
        difference = f"CUDA {its_cuda.major}, and {torch} for CUDA {cuda.major}"
    elif abi and _has_other_abi(torch, is_new=abi[1].lower() == "true"):
        difference = f"the C++ ABI {abi[0]}, and {torch} for the other one"
    else:
        return
    message = f"This {entry.name} was compiled for {difference}. It cannot be imported."
    fix = f"Take its wheel for PyTorch {short(torch.version)} and CUDA {short(cuda)}, or pin PyTorch to match."
    evidence = (*entry.evidence, *(page.evidence for page in pages if not entry.url))
    yield Finding(LogCode.EXTENSION_ABI_MISMATCH, "error", message, fix, evidence, about=(entry.name,))


def _has_other_abi(torch: Build, *, is_new: bool) -> bool:
    """conda's builds differ by channel. In the series before the change, PyTorch's own index has both."""
    first = extension_facts().first_new_abi
    is_in_between = (torch.version.major, torch.version.minor + 1) == (first.major, first.minor) and torch.local
    if (
        torch.source == BuildSource.CONDA
        or is_in_between
        or not any(name.startswith("linux") for name in torch.pythons)
    ):
        return False
    return is_new != (torch.version >= first)
