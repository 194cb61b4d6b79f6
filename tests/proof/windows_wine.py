"""A Windows machine under Wine, with envgen's wheel installed for the user José Pérez and a simulated RTX 3080.

`python -m tests.proof.windows_wine COMMAND...` runs one Windows command on it, in the current folder.
The machine and its downloads are kept in WINE_FOLDER, by default .work/windows. Delete that to start afresh.
"""

import contextlib
import os
import shutil
import ssl
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from envgen.host.uv import uv_command
from tests.programs import micromamba
from tests.proof.harness import HERE, ROOT, WORK, ProofFailed, run

USER = "José Pérez"
PYTHON = "3.11"  # Later ones call functions that Wine 8 lacks.
COMPILER = "x86_64-w64-mingw32-gcc"
LONGEST_COMMAND_SECONDS = 1800

# uv and rattler call ProcessPrng, which Wine 8 lacks.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) { return SystemFunction036(buffer, size); }
"""
NVIDIA_SMI = """
#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
  const char *question = count > 1 ? words[1] : "";
  if (strstr(question, "compute_cap")) puts("NVIDIA GeForce RTX 3080, 581.57, 0x220610DE, 8.6");
  if (strstr(question, "mig.mode")) puts("[N/A]");
  return 0;
}
"""


class Windows:
    def __init__(self) -> None:
        self.folder = Path(os.environ.get("WINE_FOLDER", WORK / "windows")).absolute()
        self.drive = self.folder / "wine" / "drive_c"
        self.system = self.drive / "windows" / "system32"
        self.home = self.drive / "users" / USER
        self.python = self.home / "AppData" / "Local" / "Programs" / "Python"
        programs = [self.python, self.python / "Scripts", self.python / "Library" / "bin"]
        # Wine hands its variables on to Windows, so it gets none of this machine's settings but those for proxies.
        self.variables = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")} | {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "USER": USER,
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.folder / "wine"),
            "WINEPATH": ";".join(map(self.name_of, programs)),
            "WINEDEBUG": "-all",
            # No installers and no debugger. Wine's own C runtime lacks functions that TensorFlow calls.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;ucrtbase=n,b",
            "SSL_CERT_FILE": r"C:\certificates.pem",  # uv cannot read Wine's own store.
            "REQUESTS_CA_BUNDLE": r"C:\certificates.pem",
            "KMP_AFFINITY": "disabled",  # Intel's OpenMP would ask for NUMA nodes, which Wine cannot tell.
            "SIM_CC": "8.6",
        }

    def name_of(self, path: Path) -> str:
        """The path as Windows knows it."""
        if path.is_relative_to(self.drive):
            return "C:\\" + "\\".join(path.relative_to(self.drive).parts)
        return "Z:" + str(path).replace("/", "\\")

    def path_of(self, name: str) -> Path:
        """The path on this machine of one on the drive C:."""
        return self.drive.joinpath(*name.split("\\")[1:])

    def downloads(self) -> Path:
        """envgen's cache, at its default place."""
        return self.home / "AppData" / "Local" / "envgen" / "Cache"

    def empty_home(self) -> None:
        """Removes the user's projects, environments, kernels and settings. Python and the downloads stay."""
        kept = {"AppData", "Local", "Roaming", "Temp", "Programs", "uv", "envgen", "Cache"}
        for folder in (".", "AppData/Roaming", "AppData/Local", "AppData/Local/envgen"):
            for path in (self.home / folder).glob("*"):
                if path.is_file():
                    path.unlink()
                elif path.name not in kept:
                    shutil.rmtree(path)

    def start(self, *command: str | Path, cwd: Path, **env: str) -> subprocess.Popen[str]:
        """Starts a Windows program. Its streams are pipes, because Windows Python fails on a file of Linux."""
        words = [self.name_of(word) if isinstance(word, Path) else word for word in command]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            ["wine", *words], cwd=cwd, env=self.variables | env, encoding="utf-8", errors="replace", **pipes
        )

    def run(
        self, *command: str | Path, cwd: Path, status: int | None = 0, typed: str = "", **env: str
    ) -> subprocess.CompletedProcess[str]:
        with self.start(*command, cwd=cwd, **env) as process:
            try:
                output, errors = process.communicate(typed, timeout=LONGEST_COMMAND_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise ProofFailed(f"{command} did not end") from None
        if status is not None and process.returncode != status:
            raise ProofFailed(f"{command} gave status {process.returncode}\n{output[-3000:]}\n{errors[-3000:]}")
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    @contextlib.contextmanager
    def switched_on(self) -> Iterator[None]:
        """Sets the machine up once, installs this checkout's envgen, and ends the machine's programs afterwards."""
        if not (shutil.which("wine") and shutil.which(COMPILER)):
            sys.exit("This needs Debian's packages wine, wine64 and gcc-mingw-w64-x86-64-win32.")
        ready = self.folder / "ready"
        if not ready.exists():
            self._set_up()
            ready.touch()
        # Wine's services start with the first program. They would inherit its pipes and hold them open.
        self._quietly("wineserver", "--persistent")
        self._quietly("wine", "cmd", "/c", "exit")
        try:
            self._install_envgen()
            yield
        finally:
            self._quietly("wineserver", "--kill")  # Only the server of this WINEPREFIX.

    def pip(self, target: Path, *arguments: str | Path) -> None:
        """Unpacks wheels for Windows with this machine's uv, which is much faster than one under Wine."""
        platform = ("--python", sys.executable, "--python-version", PYTHON, "--python-platform", "windows")
        command = uv_command("pip", "install", *platform, "--only-binary", ":all:", "--target", target, *arguments)
        run(*command, UV_CACHE_DIR=str(self.folder / "uv"))

    def _quietly(self, *command: str) -> None:
        nowhere = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        subprocess.run(command, env=self.variables, check=False, **nowhere)

    def _set_up(self) -> None:
        shutil.rmtree(self.folder / "wine", ignore_errors=True)  # What an interrupted run left.
        self.folder.mkdir(parents=True, exist_ok=True)
        self._quietly("wine", "winecfg", "-v", "win10")
        self._quietly("wineserver", "--wait")
        for link in self.home.iterdir():  # Wine links Documents and the like to the Linux home folder.
            if link.is_symlink():
                link.unlink()
                link.mkdir()
        self._install_python()
        shutil.copy(ssl.get_default_verify_paths().cafile, self.drive / "certificates.pem")
        self._compile("bcryptprimitives.dll", RANDOM_BYTES, "-shared", "-ladvapi32")
        self._compile("nvcuda.dll", (HERE / "simulated_driver.c").read_text(), "-shared")
        self._compile("nvidia-smi.exe", NVIDIA_SMI)

    def _install_python(self) -> None:
        made = self.folder / "python"
        channel = ("--override-channels", "--channel", "conda-forge")
        create = (micromamba(), "create", "--yes", "--platform", "win-64", "--prefix", made, *channel)
        run(*create, f"python={PYTHON}", "pip", MAMBA_ROOT_PREFIX=str(self.folder / "mamba"), HOME=str(self.folder))
        # A Linux conda puts pip under lib, which would also hide Lib.
        for package in (made / "lib" / f"python{PYTHON}" / "site-packages").iterdir():
            package.rename(made / "Lib" / "site-packages" / package.name)
        for name in ("lib", "bin", "conda-meta"):
            shutil.rmtree(made / name, ignore_errors=True)
        self.python.parent.mkdir(parents=True, exist_ok=True)
        made.rename(self.python)
        (self.system / "ucrtbase.dll").unlink()
        shutil.copy(self.python / "ucrtbase.dll", self.system)

    def _compile(self, name: str, source: str, *options: str) -> None:
        (self.folder / "source.c").write_text(source)
        (self.system / name).unlink(missing_ok=True)
        # Static, because the compiler's own DLLs are not where Wine looks.
        run(COMPILER, "-static", "-o", self.system / name, self.folder / "source.c", *options)

    def _install_envgen(self) -> None:
        site, built = self.python / "Lib" / "site-packages", self.folder / "dist"
        shutil.rmtree(built, ignore_errors=True)
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", built, ROOT)
        (wheel,) = built.iterdir()
        self.pip(site, wheel)
        (self.python / "Scripts").mkdir(exist_ok=True)
        for program in (site / "bin").glob("uv*.exe"):
            program.replace(self.python / "Scripts" / program.name)
        # Windows' own pip makes envgen.exe.
        self.run("python", "-m", "pip", "install", "--no-index", "--no-deps", "--force-reinstall", wheel, cwd=self.home)


if __name__ == "__main__":
    windows = Windows()
    with windows.switched_on():
        finished = windows.run(*sys.argv[1:], cwd=Path.cwd(), status=None)
    print(finished.stderr + finished.stdout, end="")
    sys.exit(finished.returncode)
