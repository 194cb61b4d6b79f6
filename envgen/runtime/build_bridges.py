"""Lets sources that were written for an older PyTorch or CUDA compile with this one. It never changes the originals."""

import os
import re
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
_ARCHITECTURE_FLAG = re.compile(r"--?(gencode|generate-code|arch|gpu-architecture|code|gpu-code)(?:$|[= ])")
_STANDARD = re.compile(r"(?:--?std=|/std:)(?:c|gnu)\+\+(\d\d)")
_BYTE_ORDER_MARK = "\xef\xbb\xbf"


class Bridges:
    """`settings` are those of the runtime wheel. `used` names the changes that were made."""

    def __init__(self, settings: Dict[str, Any], cpp_extension: Any) -> None:
        self.bridges, self.architectures = settings["bridges"], settings["architectures"]
        # PyTorch's headers need the standard that it would choose itself.
        self.standard = max(map(int, _STANDARD.findall(read(cpp_extension.__file__))), default=0)
        self.used: Set[str] = set()

    def texts(self, sources: Sequence[str], folders: Sequence[str]) -> Tuple[Dict[str, str], Dict[str, str]]:
        """The sources and the headers that they include from `folders`: those that had to change, and the rest."""
        changed, unchanged = {}, {}
        units = [os.path.abspath(source) for source in sources]
        paths = list(units)
        for path in paths:  # It grows.
            if not os.path.isfile(path):
                continue
            text = read(path)
            for name in _INCLUDE.findall(text):
                header = _first_file([os.path.dirname(path), *folders], name)
                if header and header not in paths:
                    paths.append(header)
            bridged = self._bridged(text, is_header=path not in units)
            if bridged == text:
                unchanged[path] = text
            else:
                changed[path] = bridged
        return changed, unchanged

    def _bridged(self, text: str, is_header: bool) -> str:
        preludes: List[str] = []
        for bridge in self.bridges:
            if is_header and bridge["replacement"] is None:
                continue
            if bridge["unless"] and re.search(bridge["unless"], text):
                continue
            wanted = sorted({match.expand(bridge["prelude"]) for match in re.finditer(bridge["pattern"], text)})
            if bridge["replacement"] is None:
                included = set(_INCLUDE.findall(text))
                wanted = [prelude for prelude in wanted if not included.issuperset(_INCLUDE.findall(prelude))]
            else:
                text = re.sub(bridge["pattern"], bridge["replacement"], text)
            if wanted:
                self.used.add(bridge["title"])
                preludes += filter(None, wanted)
        if not preludes:
            return text
        # So that an error names the line that the user sees.
        return "\n".join([*preludes, "#line 1", text.replace(_BYTE_ORDER_MARK, "", 1)])

    def compiler_flags(self, flags: Optional[Sequence[str]]) -> List[str]:
        """Without a C++ standard that is too old."""
        kept = []
        for flag in flags or []:
            standard = _STANDARD.fullmatch(flag)
            if standard and int(standard.group(1)) < self.standard:
                self.used.add("C++{} -> C++{}".format(standard.group(1), self.standard))
            else:
                kept.append(flag)
        return kept

    def nvcc_flags(self, flags: Optional[Sequence[str]]) -> List[str]:
        """With this environment's architectures. An old list names some that nvcc has dropped, and lacks the card."""
        flags = self.compiler_flags(flags)
        if any(re.search(r"(sm|compute)_\d+[af]\b", flag) for flag in flags):
            return flags  # Such code is written for one very card.
        kept = []
        words = iter(flags)
        for flag in words:
            option = _ARCHITECTURE_FLAG.match(flag)
            if not option:
                kept.append(flag)
                continue
            self.used.add("its own list of architectures replaced")
            if flag.lstrip("-") == option.group(1):
                next(words, None)  # The option's value.
        numbers = [architecture.replace(".", "") for architecture in self.architectures]
        kept += ["-gencode=arch=compute_{0},code=sm_{0}".format(number) for number in numbers]
        return [*kept, "-gencode=arch=compute_{0},code=compute_{0}".format(numbers[-1])]


def for_load(bridges: Bridges, arguments: Dict[str, Any], folder_for: Callable[[], str]) -> None:
    """Changes the arguments of cpp_extension.load. Where a file must change, they lead to copies."""
    sources = arguments["sources"]
    sources = [sources] if isinstance(sources, str) else [str(source) for source in sources]
    folders = [os.path.abspath(str(folder)) for folder in arguments.get("extra_include_paths") or []]
    changed, unchanged = bridges.texts(sources, folders)
    if not changed:
        return
    root = folder_for()

    def copy_of(path: str) -> str:
        return os.path.join(root, os.path.splitdrive(os.path.abspath(path))[1].lstrip("\\/"))

    for path, text in {**unchanged, **changed}.items():
        # An unchanged file keeps its time, so that ninja does not compile it again.
        if not os.path.exists(copy_of(path)) or read(copy_of(path)) != text:
            write(copy_of(path), text)
    arguments["sources"] = [copy_of(source) for source in sources]
    arguments["extra_include_paths"] = [*map(copy_of, folders), *folders]


def _first_file(folders: Sequence[str], name: str) -> str:
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), "")


def read(path: str) -> str:
    """Latin-1 gives every byte back as it was, whatever the file's real encoding."""
    with open(path, encoding="latin-1", newline="") as file:
        return file.read()


def write(path: str, text: str) -> None:
    """In one step, because the processes of one training run may all do this at once."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = "{}.{}".format(path, os.getpid())
    with open(partial, "w", encoding="latin-1", newline="") as file:
        file.write(text)
    os.replace(partial, path)
