"""Puts the failures of tests/cases/moved_on.toml to doctor, with the real index, and counts the right ranges."""

import json
import subprocess
import time
import tomllib
from collections import Counter
from pathlib import Path

from tests.tools.timing import ENVGEN

CASES = Path(__file__).parent.parent / "cases" / "moved_on.toml"
LOG = 'Traceback (most recent call last):\n  File "{file}", line 3, in <module>\n    {statement}\n{error}\n'


def main() -> None:
    counts: Counter[str] = Counter()
    for report, case in tomllib.loads(CASES.read_text(encoding="utf-8")).items():
        start = time.perf_counter()
        command = [ENVGEN, "doctor", "--gpu", "t4", "--json"]
        output = subprocess.run(command, input=LOG.format(**case), capture_output=True, text=True).stdout
        finding = json.loads(output)["findings"][0]
        result = "no answer" if finding["code"] == "undetermined" else "wrong"
        if f'"{case["needs"]}"' in finding["fix"]:
            result = "right"
        counts[result] += 1
        print(f"{result:10}{time.perf_counter() - start:5.1f} s  {report}: {finding['message']}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
