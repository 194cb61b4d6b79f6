"""Usage: KIND PATH. Writes a small random dataset in the format of a well-known one."""

import random
import sys
from pathlib import Path


def cora(folder):
    """The features and classes of the papers that cora.cites names."""
    papers = sorted(set((folder / "cora.cites").read_text().split()))
    rows = [[paper, *random.choices("01", (50, 1), k=1433), f"class{random.randrange(7)}"] for paper in papers]
    (folder / "cora.content").write_text("".join("\t".join(row) + "\n" for row in rows))


if __name__ == "__main__":
    random.seed(0)
    kind, path = sys.argv[1:]
    Path(path).mkdir(parents=True, exist_ok=True)
    {"cora": cora}[kind](Path(path))
