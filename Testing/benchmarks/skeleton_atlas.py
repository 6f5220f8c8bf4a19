"""The skeleton paper's chain on simulated DWI: an atlas, its weak labels, and a U-Net that learns from those alone.

python Testing/benchmarks/skeleton_atlas.py ANATOMY FOLDER [--unlabelled N] [--steps N] [--dixon]

Each link is scored on bodies that are in neither the atlas nor the training. With --steps 0 it stops after fusion.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import wbdwi
import wbdwi.workflows.skeleton_atlas  # so that torch's import is not timed
from support.people import HELD_OUT_BODIES, TRAINING_BODIES, WITH_DIXON, body_files, simulated_case
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD
from wbdwi.formats.case import Case
from wbdwi.formats.segmentations import read_mask
from wbdwi.training.scoring import dice

ATLASES, TESTED = 15, 4


def labelled_dice(case, atlas):
    started = time.perf_counter()
    wbdwi.atlas_weak_labels([case], skeleton_atlas=atlas)
    seconds, labels = time.perf_counter() - started, Case(case).read_map("weak_labels")
    truth = read_mask(case / "truth" / "skeleton.seg.nrrd", labels.grid)
    return f"Dice {dice(labels.with_array(labels.array >= SKELETON_THRESHOLD), truth):.3f} in {seconds:.0f} s"


def main(anatomy, folder, unlabelled, steps, dixon):
    seen, unseen = (body_files(anatomy, each, folder) for each in (TRAINING_BODIES, HELD_OUT_BODIES))

    def cases(group, count, first_seed, bodies, **given):
        given["protocol"] = replace(WITH_DIXON, dixon=dixon)
        seeds = range(first_seed, first_seed + count)
        return [
            simulated_case(folder / group / str(n), anatomy=bodies[n % len(bodies)], seed=n, **given) for n in seeds
        ]

    atlas = folder / "atlas"
    if not atlas.exists():
        wbdwi.atlas_build(cases=cases("outlined", ATLASES, 6000, seen, outlined=["skeleton"]), out=atlas)
    tested = cases("tested", TESTED, 6100, unseen, outlined=["skeleton"])
    for case in tested:
        print(f"{ATLASES} atlases: {labelled_dice(case, atlas)}; template: {labelled_dice(case, None)}", flush=True)
    if steps:
        weak = cases("unlabelled", unlabelled, 6200, seen)
        wbdwi.atlas_weak_labels(
            [case for case in weak if not Case(case).has_map("weak_labels")] or weak[:1], skeleton_atlas=atlas
        )
        wbdwi.train(out=folder / "model", cases=weak, preset="default", steps=steps)
        scores = wbdwi.evaluate(model=folder / "model", cases=tested)["cases"]
        print("U-Net:", {name: scores[f"skeleton_{name}"]["mean"] for name in ("dice", "precision", "recall")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anatomy", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unlabelled", type=int, default=6)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--dixon", action="store_true", help="give every exam water and fat images too")
    given = parser.parse_args()
    main(given.anatomy, given.folder.resolve(), given.unlabelled, given.steps, given.dixon)
