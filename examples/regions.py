"""Draws the README's picture: python examples/regions.py docs/images/regions.png"""

import sys

import matplotlib.pyplot as plt
import minrisk as mr
import minrisk.plot


def main(path: str) -> None:
    labels = ["healthy", "flu", "sepsis"]
    costs = [[0, 2, 12], [1, 0, 8], [3, 2, 0]]
    treat = mr.losses.Matrix(
        costs, rows="action", actions=["send home", "prescribe", "admit"], labels=labels
    )
    panels = {
        "argmax": mr.losses.zero_one(labels),
        "minimum risk": mr.losses.with_reject(treat, 1.6, name="test again"),
    }
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.6), layout="constrained")
    for ax, (title, loss) in zip(axes, panels.items(), strict=True):
        minrisk.plot.regions(loss, ax=ax).set_title(title, pad=18, weight="bold")
    figure.savefig(path, dpi=90)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "regions.png")
