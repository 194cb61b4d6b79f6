"""A package's directory: the files that a build needs of it, and a wheel that runs its Python code from there.

A build runs in a copy and its result stays in the environment. So the checkout is never written to, and it can serve
environments for several cards at once.
"""

import base64
import csv
import hashlib
import io
import json
import os
import re
import shutil
import zipfile
from typing import Any, Dict, Iterator, List

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".pyx", ".pxd")
LARGEST_OTHER_FILE = 2**20  # Larger ones are weights, data and pictures.
MOST_OTHER_FILES = 500  # In one folder that has no code.
_CODE_SUFFIXES = (*C_SUFFIXES, ".py", ".a", ".lib", ".so")
_LEFTOVER = re.compile(r"\..*|__pycache__|node_modules|.*\.egg-info|.*\.(cpython-.*\.so|pyd|pyc|o|obj)")
# These hold results or data, unless there is code right in them.
_OUTPUT = re.compile(r"build|dist|data|datasets?|checkpoints?|logs?|runs|outputs?|results?|wandb|mlruns|weights")
_MODULE = re.compile(r"([\w/]+?)(\.[\w-]+)?\.(so|pyd|py)")


def files_in(directory: str, folder: str = "") -> Iterator[str]:
    """The files that a build may read, as paths from the directory, in a fixed order. A linked folder counts as one."""
    try:
        entries = sorted(os.scandir(os.path.join(directory, folder)), key=lambda entry: entry.name)
    except OSError:
        return
    names = {entry.name for entry in entries}
    if folder and names & {"pyvenv.cfg", "conda-meta", "conda-lock.yml"}:
        return
    is_data = len(names) > MOST_OTHER_FILES or _OUTPUT.fullmatch(os.path.basename(folder).lower())
    if folder and is_data and not any(name.endswith(_CODE_SUFFIXES) for name in names):
        return
    for entry in entries:
        path = folder + "/" + entry.name if folder else entry.name
        if _LEFTOVER.fullmatch(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from files_in(directory, path)
        elif entry.is_dir() or (entry.is_file() and _may_be_needed(entry)):
            yield path


def _may_be_needed(file: "os.DirEntry[str]") -> bool:
    return file.name.endswith(_CODE_SUFFIXES) or file.stat().st_size <= LARGEST_OTHER_FILE


def copy_for_building(directory: str, project: str, scratch: str) -> str:
    """Returns the copy. Links around it lead to the rest of the project, for paths such as ../include."""
    way = os.path.relpath(directory, project).split(os.sep)
    if way[0] in (os.curdir, os.pardir):
        project, way = directory, []
    original, copy = project, os.path.join(scratch, os.path.basename(project) or "project")
    for step in way:
        os.makedirs(copy)
        for name in os.listdir(original):
            if name != step and not name.startswith("."):
                _link(os.path.join(original, name), os.path.join(copy, name))
        original, copy = os.path.join(original, step), os.path.join(copy, step)
    for path in files_in(directory):
        source, target = os.path.join(directory, path), os.path.join(copy, path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(source):
            _link(os.path.realpath(source), target)
        else:
            shutil.copyfile(source, target)
            os.chmod(target, os.stat(source).st_mode | 0o200)
    return copy


def _link(target: str, link: str) -> None:
    try:
        os.symlink(target, link, os.path.isdir(target))
    except OSError:  # Windows may allow no links, and few builds need them.
        pass


def write_editable_wheel(wheel: str, layout: Dict[str, Any], directory: str, target: str) -> None:
    """The same wheel without the files that the checkout has, and with a .pth file that leads there.

    `layout` has the folders that setup.py names: under "packages" for each top-level one, and under "modules" for
    each compiled module.
    """

    def in_checkout(folder: str) -> str:
        return os.path.realpath(os.path.join(directory, folder))

    stem = os.path.basename(wheel).partition("-")[0]
    places = {name: in_checkout(folder) for name, folder in layout["packages"].items()}
    places = {name: place for name, place in places.items() if os.path.isdir(place)}
    files = {}
    rows: List[List[str]] = []
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(target, "w") as result:

        def add(path: str, data: bytes, mode: int = 0o100644 << 16) -> None:
            member = zipfile.ZipInfo(path)
            member.external_attr = mode
            result.writestr(member, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.append([path, "sha256=" + digest, str(len(data))])

        (record,) = [path for path in source.namelist() if re.fullmatch(r"[^/]+\.dist-info/RECORD", path)]
        for member in source.infolist():
            path = member.filename
            top, _, rest = path.partition("/")
            module = _MODULE.fullmatch(path)
            name = module.group(1).replace("/", ".") if module else ""
            is_built = name in layout["modules"]
            if path == record or path.endswith("/"):
                continue
            if top in places:
                # A setup.py often writes a version.py, which the checkout then lacks.
                is_written = not os.path.exists(os.path.join(places[top], rest))
                if not (is_built or is_written):
                    continue
                is_built = is_built or (bool(name) and not name.endswith(".__init__"))
                path = "_envgen_built_{}/{}".format(stem, path)  # Under its own name it would hide the checkout.
            if is_built:
                files[name] = path
            add(path, source.read(member), member.external_attr)

        folders = {name: in_checkout(folder) for name, folder in layout["modules"].items() if name in files}
        arguments = ", ".join(map(ascii, (places, files, folders)))
        line = "import _envgen_runtime_build_hook; _envgen_runtime_build_hook.serve({})\n".format(arguments)
        add("envgen_built_{}.pth".format(stem), line.encode())
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*rows, [record, "", ""]])
        result.writestr(record, text.getvalue())


def read_layout(folder: str) -> Dict[str, Any]:
    """What a build noted beside its wheel."""
    with open(os.path.join(folder, "layout.json"), encoding="utf-8") as file:
        return dict(json.load(file))
