"""The programs that tests, proofs and benchmarks need beyond Python, git and make. They come from conda-forge."""

import hashlib
import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from rattler import Subdir

from envgen.export.container import CHANNEL, tested_release
from envgen.host.network import Network

TOOLS = Path(__file__).parent.parent / ".work" / "tools"


def micromamba() -> Path:
    """The machine's own, or else the build that container recipes use. It stands for a user's conda."""
    program = Path(shutil.which("micromamba") or TOOLS / "micromamba-program" / "micromamba")
    if not program.exists():
        network, release = Network(), tested_release(str(Subdir.current()))
        data = b"".join(network.chunks(f"{network.channel_addresses(CHANNEL)[0]}/{release.path}", "conda"))
        assert hashlib.sha256(data).hexdigest() == release.sha256
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            partial.write_bytes(archive.extractfile("bin/micromamba").read())
        partial.chmod(0o755)
        partial.replace(program)
    return program


def tool(spec: str) -> Path:
    """The program that has the name of that package, installed once under .work."""
    prefix = TOOLS / spec.replace("=", "-")
    program = prefix / "bin" / spec.partition("=")[0]
    if not program.exists():
        shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted run left.
        command = [micromamba(), "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", spec]
        subprocess.run(command, check=True, env={"MAMBA_ROOT_PREFIX": str(TOOLS / "mamba"), **os.environ})
    return program


def gcc() -> Path:
    """The machine's own, if it has one."""
    return Path(shutil.which("gcc") or tool("gcc"))
