"""Sensing current at equal accuracy, beside eecr 0.0.1 and three baselines, on unseen steps.

usage: headline.py TABLE... [--picture FILE] [--cache FOLDER] [--without-eecr]

It needs the dependency group `benchmark`. eecr takes many minutes for each table; with a cache,
its fronts are kept there and used again.
"""

import argparse
import hashlib
import json
import os
from pathlib import Path
from statistics import geometric_mean

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line sets it

import numpy as np

from worthsense.lab.comparison import contenders
from worthsense.lab.comparison.drawing import draw_comparisons
from worthsense.lab.comparison.held_out import compare
from worthsense.lab.notebook import read_table
from worthsense.policies.table import TableFile

OURS, PEER = "worthsense", "eecr"


def eecr_front(table, cache):
    digest = hashlib.sha256(b"".join(a.tobytes() for a in (table.truth, table.answers)))
    path = cache / f"{digest.hexdigest()[:16]}.json" if cache else None
    if path and path.exists():
        return json.loads(path.read_text())
    from eecr_peer import Peer

    found = Peer(table, bit_genes=True).search_duty_cycles().front
    front = [(each.accuracy, each.current_ma, each.policy.model_dump()) for each in found]
    if path:
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(front))
    return front


def eecr(cache):
    def contender(table):
        front = eecr_front(table, cache)
        files = [TableFile(**policy) for *_, policy in front]
        return contenders.offer_of(table, files, [figures for *figures, _ in front])

    return contender


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--block-steps", type=int, default=300)
    parser.add_argument("--without-eecr", action="store_true", help="use our own duty tables")
    options = parser.parse_args()
    peer = "duty tables" if options.without_eecr else PEER
    everyone = {
        OURS: contenders.method("auto"),
        peer: contenders.method("duty") if options.without_eecr else eecr(options.cache),
    } | contenders.BASELINES
    comparisons, gains = {}, []
    for folder in options.tables:
        found = comparisons[folder.name] = compare(
            read_table(folder), everyone, options.block_steps
        )
        gains.append(found.mean_needed_ma(peer) / found.mean_needed_ma(OURS))
        ours = found.curves[OURS]
        flattery = np.mean(ours.forecast_accuracy - ours.accuracy)
        print(
            f"{folder.name}: best fixed {found.best_fixed_accuracy:.1%}",
            f"sleep {found.sleep_ma:g} mA",
            *(f"{name} {found.mean_needed_ma(name):.2f} mA" for name in found.curves),
            f"gain {gains[-1]:.2f}x",
            f"forecast off by {100 * flattery:+.1f} points",
            sep="; ",
            flush=True,
        )
    print(
        f"Gain over {peer}: {geometric_mean(gains):.2f}x (geometric mean), worst {min(gains):.2f}x"
    )
    if options.picture:
        draw_comparisons(comparisons, options.picture)


if __name__ == "__main__":
    main()
