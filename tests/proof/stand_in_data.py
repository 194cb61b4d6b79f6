"""Usage: KIND PATH. Writes a small random dataset in the format of a well-known one."""

import random
import sys
from pathlib import Path


def cora(folder):
    """The features and classes of the papers that cora.cites names."""
    papers = sorted(set((folder / "cora.cites").read_text().split()))
    rows = [[paper, *random.choices("01", (50, 1), k=1433), f"class{random.randrange(7)}"] for paper in papers]
    (folder / "cora.content").write_text("".join("\t".join(row) + "\n" for row in rows))


def interactions(folder):
    """Each line has a user and the items that they chose."""
    for name, items in (("train.txt", range(100)), ("test.txt", range(100, 150))):
        rows = [[user, *random.sample(items, 10)] for user in range(200)]
        (folder / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def series(folder):
    """One column for each of eight sensors."""
    rows = [[f"{random.random():.4f}" for _ in range(8)] for _ in range(400)]
    (folder / "series.csv").write_text("".join(",".join(row) + "\n" for row in rows))


if __name__ == "__main__":
    random.seed(0)
    kind, path = sys.argv[1:]
    Path(path).mkdir(parents=True, exist_ok=True)
    {"cora": cora, "interactions": interactions, "series": series}[kind](Path(path))
