"""A lock as an environment.yml with every version pinned, for people who have only conda."""

from envgen.export.subject import Exported, Subject
from envgen.lock.lockfile import MAIN
from envgen.model import wheel
from envgen.model.codes import ProjectCode
from envgen.model.findings import Finding
from envgen.model.text import stored_command_line
from envgen.project.templating import render


def pinned_environment(subject: Subject) -> Exported:
    subject.require_nothing_compiled("conda")
    request, categories = subject.header.request, [MAIN, *subject.groups]
    folder = subject.way_to(subject.folder.path)
    pip = [f"--extra-index-url {index}" for index in request.indexes]
    # pip runs in the file's own folder, and passes over a place that is not there.
    for place in dict.fromkeys([".", folder]):
        pip.append(f'--find-links "{place}"' if " " in place else f"--find-links {place}")
    for package in subject.packages("pip", categories):
        # For a package of a private index, pip might take a namesake from the public one.
        by_address = subject.needs_its_address(package) or package.name in subject.header.pip_files
        pip.append(f"{package.name} @ {package.url}" if by_address else package.exact_spec)
    pip.append(f"{wheel.DISTRIBUTION}=={wheel.version_of(subject.header.wheel.file)}")

    afterwards = _editables_commands(subject)
    text = render(
        "export/pinned.yml.j2",
        name=subject.folder.environment_name,
        channels=subject.channels,
        conda=[package.exact_spec for package in subject.packages("conda", categories)],
        pip=pip,
        variables=request.portable_variables,
        wheel=subject.header.wheel.file,
        folder=folder,
        afterwards=afterwards,
    )
    findings = subject.unset_variables()
    if afterwards:
        message = "The file leaves out the project's own packages, because conda would let pip resolve them again."
        findings.append(
            Finding(ProjectCode.NOT_EXPORTABLE, "note", message, "\n".join(["Afterwards, run:", *afterwards]))
        )
    return Exported(text, findings)


def _editables_commands(subject: Subject) -> list[str]:
    commands, options = [], []
    for directory, package in subject.editables(["", *subject.groups]).items():
        if subject.header.compiles(package):
            commands.append(package.build_command(subject.way_to(directory)))
        else:
            options += ["-e", subject.way_to(directory)]
    if options:
        commands.append(["python", "-m", "pip", "install", "--no-deps", *options])
    return [stored_command_line(*command) for command in commands]
