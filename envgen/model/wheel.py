"""Small wheels in memory. Equal inputs give equal bytes on any machine."""

import base64
import hashlib
import io
import zipfile

from envgen.model.records import frozen

# The wheel that each generated folder holds.
DISTRIBUTION = "envgen-runtime"
PATTERN = "envgen_runtime-*+*-py3-none-any.whl"


@frozen()
class Wheel:
    file: str
    data: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def version_of(file: str) -> str:
    return file.split("-")[1]


def build_wheel(name: str, version: str, files: dict[str, str], metadata: str = "") -> Wheel:
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    members = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: envgen\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = [record_line(path, text) for path, text in members.items()]
    members[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in members.items():
            member = zipfile.ZipInfo(path)  # Dated 1980 and not compressed.
            member.create_system, member.external_attr = 3, 0o100644 << 16  # As on Unix, wherever it is built.
            archive.writestr(member, text)
    return Wheel(f"{stem}-py3-none-any.whl", buffer.getvalue())


def record_line(path: str, text: str) -> str:
    """A file's line in a wheel's RECORD."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(text.encode())}\n"
