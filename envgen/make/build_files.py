"""What the runtime wheel of a folder that compiles CUDA code has besides: the builder, and its settings."""

import json

from envgen import resources
from envgen.facts.extensions import extension_facts
from envgen.model.packages import BUILDER
from envgen.model.stack import Choice
from envgen.resolve.toolchain import Toolchain


def build_files(choice: Choice, toolchain: Toolchain | None) -> dict[str, str]:
    """The text of each, by its name in the wheel."""
    if not toolchain:
        return {}
    modules = sorted((resources.PACKAGE / "runtime").glob("build*.py"))
    files = {f"_envgen_runtime_{module.name}": module.read_text(encoding="utf-8") for module in modules}
    files[f"{BUILDER}.json"] = json.dumps(_settings(choice, toolchain), indent=1) + "\n"
    files["envgen_runtime_build.pth"] = f"import {BUILDER}_hook\n"
    return files


def _settings(choice: Choice, toolchain: Toolchain) -> dict[str, object]:
    facts = extension_facts()
    torch = choice.build_of(facts.framework)
    bridges = []
    for bridge in facts.bridges if torch else ():
        if (
            torch
            and torch.version >= (bridge.torch or torch.version)
            and toolchain.cuda >= (bridge.cuda or toolchain.cuda)
        ):
            bridges.append({key: value for key, value in vars(bridge).items() if key not in ("torch", "cuda")})
    numbers = ";".join(f"{architecture.major}{architecture.minor}" for architecture in toolchain.architectures)
    variables = {"NVCC_THREADS": "1"}  # The number of jobs already suits the memory.
    for name in filter(facts.packages.__contains__, toolchain.packages):
        variables |= {key: value.format(architectures=numbers) for key, value in facts.packages[name].variables.items()}
    return {
        "cuda": str(toolchain.cuda),
        "locked": toolchain.is_locked,
        "msvc": facts.compilers_for(toolchain.cuda).msvc,
        "architectures": list(map(str, toolchain.architectures)),
        "variables": variables,
        "bridges": bridges,
    }
