"""t-maps and the lymphoma network, on simulated people.

python Testing/benchmarks/lymphoma.py ANATOMY FOLDER t-maps|channels|weights... [--site N]

t-maps: the share of healthy voxels under p < 0.001 and the lesions that clusters find, in bodies that the atlas lacks.
channels: the normal-atlas paper's comparison of inputs, by cross-validation.
weights: trains FOLDER/lymphoma as the bundled model was, and scores it on bodies that it has not seen.
FOLDER keeps the exams, so a second run is quicker.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from scipy.stats import wilcoxon

import wbdwi
from support.people import HELD_OUT_BODIES, TRAINING_BODIES, body_files, simulated_case, write_participants
from wbdwi.formats.case import Case
from wbdwi.formats.segmentations import read_mask
from wbdwi.models.card import read_card, write_card
from wbdwi.training.scoring import lesion_scores, summarise

VOLUNTEERS, HEALTHY, PATIENTS, UNSEEN_PATIENTS, LESIONS = 10, 6, 12, 6, 12
INPUTS = (("high_b",), ("vcdwi",), ("vcdwi", "t"), ("vcdwi", "t_vcdwi"))
FOLDS, FOLD_STEPS, OTHER_PATIENTS, WEIGHT_STEPS = 3, 400, 24, 4000


class Site:
    def __init__(self, anatomy, folder, site):
        self.folder, self.site = folder, site
        self.seen, self.unseen = (body_files(anatomy, each, folder) for each in (TRAINING_BODIES, HELD_OUT_BODIES))

    def cases(self, group, count, first_seed, bodies, **given):
        return [
            simulated_case(
                self.folder / group / str(seed),
                anatomy=bodies[seed % len(bodies)],
                seed=seed,
                **{"site": self.site} | given,
            )
            for seed in range(first_seed, first_seed + count)
        ]

    def tested(self, group, count, first_seed, bodies, lesions):
        atlas = self.folder / "atlas"
        if not atlas.exists():
            volunteers = self.cases("volunteers", VOLUNTEERS, 5000, self.seen, lesions=0)
            print(
                wbdwi.atlas_build(write_participants(self.folder / "participants.csv", volunteers), atlas)["left_out"]
            )
        analysis = {"job": wbdwi.analyze, "options": {"atlas": atlas, "disease": "lymphoma"}, "outlined": ["lesions"]}
        return self.cases(group, count, first_seed, bodies, lesions=lesions, disease="lymphoma", **analysis)

    def patients(self):
        return self.tested("patients", PATIENTS, 5200, self.seen, LESIONS)

    def unseen_patients(self):
        return self.tested("unseen", UNSEEN_PATIENTS, 5300, self.unseen, LESIONS)


def t_maps(site):
    healthy = [
        Case(each).read_json("results.json")["t_map"] for each in site.tested("healthy", HEALTHY, 5100, site.unseen, 0)
    ]
    for key in ("share_under_p", "cluster_ml"):
        print(
            f"Healthy, {key}: mean {np.mean([each[key] for each in healthy]):.3g};",
            *(f"{each[key]:.3g}" for each in healthy),
        )
    scores = []
    for case in map(Case, site.unseen_patients()):
        adc, clusters = case.read_map("adc"), case.read_map("t_clusters")
        truth = read_mask(case.folder / "truth" / "lesions.seg.nrrd", adc.grid)
        scores.append(lesion_scores(clusters.with_array(clusters.array > 0), truth, adc))
    show("Clusters", summarise(scores))


def channels(site):
    cases, first = [*site.patients(), *site.unseen_patients()], None
    for inputs in INPUTS:
        found = wbdwi.evaluate(
            kind="lymphoma",
            cases=cases,
            folds=FOLDS,
            steps=FOLD_STEPS,
            preset="default",
            inputs=(inputs[0], "water_fraction", *inputs[1:]),
        )["cases"]
        dice = [each["lesion_dice"] for each in found["each_exam"]]
        show(" + ".join(inputs), found, f"p = {wilcoxon(dice, first).pvalue:.2g} against the first" if first else "")
        first = first or dice


def weights(site):
    others = site.cases(
        "others", OTHER_PATIENTS, 5400, site.seen, site=None, lesions=LESIONS, disease="lymphoma", outlined=["lesions"]
    )
    out = site.folder / "lymphoma"
    wbdwi.train(out=out, kind="lymphoma", cases=[*site.patients(), *others], preset="default", steps=WEIGHT_STEPS)
    trained_on = (
        f"Trained only on exams simulated from the anatomy of {len(site.seen)} people; never checked on a real scan."
    )
    write_card(replace(read_card(out, None), trained_on=trained_on, bodies=TRAINING_BODIES, scores={}), out)
    show(
        "Unseen bodies",
        wbdwi.evaluate(kind="lymphoma", model=out, cases=site.unseen_patients(), update_card=True)["cases"],
    )


def show(title, summary, *more):
    dice = "Dice mean {mean:.2f}, median {median:.2f}".format(**summary["lesion_dice"])
    print(f"{title}: {dice};", summary["detection"], *more, flush=True)


if __name__ == "__main__":
    parts = {"t-maps": t_maps, "channels": channels, "weights": weights}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anatomy", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--site", type=int, help="whose scanner all share (default: each has their own)")
    given = parser.parse_args()
    for name in given.parts:
        parts[name](Site(given.anatomy, given.folder.resolve(), given.site))
