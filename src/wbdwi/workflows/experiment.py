"""`experiment`: the uncertainty paper's comparison of U-Nets that learn from noisy labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.volume import Volume
from wbdwi.models.card import ModelCard
from wbdwi.models.marrow_inference import MarrowSegmenter
from wbdwi.models.weights import save_model
from wbdwi.training.loop import train_network
from wbdwi.training.marrow.exams import STATIONS, has_pelvis_and_abdomen, simulate_stations
from wbdwi.training.marrow.loss import MARROW_LEARNER
from wbdwi.training.marrow.noisy_labels import draw_augmented, noisy_labels
from wbdwi.training.marrow.recipes import EXPERIMENT_RECIPES
from wbdwi.training.marrow.scoring import auroc, zone_around
from wbdwi.training.recipes import Recipe
from wbdwi.training.scoring import Scores, compare_dice, dice, summarise
from wbdwi.training.simulator.bones import with_bones
from wbdwi.training.simulator.label_maps import choose_label_maps, find_label_maps, read_body
from wbdwi.workflows.marrow_scores import marked

_SUBJECTS_PER_BODY = 3
_SCORED_EVERY = 5  # slices
_DICE = ("dice_against_noisy_labels", "dice_against_truth")


@dataclass(frozen=True, eq=False)
class _Scan:
    body: str
    station: str
    slices: torch.Tensor  # to learn from: water, fat and noisy label of each slice that has marrow
    scored: dict[str, Volume]  # water, fat, noisy and truth


def experiment(
    anatomy: str | PathLike[str],
    *,
    bodies: Sequence[str] = (),
    folds: int = 5,
    steps: int = 2000,
    seed: int = 0,
    progress: Progress = silent,
) -> Scores:
    """Cross-validate a plain U-Net, the paper's, and the paper's with the sound loss, on simulated Dixon exams.

    A body's subjects stay in one fold, and count as one pair in the Wilcoxon test.
    """
    if folds < 2 or steps < 1 or seed < 0:
        raise InputError("The experiment's settings are not valid.", "Give 2 or more folds, and steps > 0.")
    paths = choose_label_maps(Path(anatomy), bodies) if bodies else find_label_maps(Path(anatomy))
    rng = np.random.default_rng(seed)
    scans = _simulate(paths, rng, within(progress, 0, 0.1))
    names = rng.permutation(sorted({scan.body for scan in scans})).tolist()
    if len(names) < folds:
        raise InputError(
            f"{len(names)} bodies have a labelled pelvis and lumbar spine, too few for {folds} folds.",
            "Give more bodies, or fewer folds.",
        )
    scored: list[_Scan] = []
    scores: dict[str, list[Scores]] = {arm: [] for arm in EXPERIMENT_RECIPES}
    for fold in range(folds):
        left_out = [scan for scan in scans if scan.body in names[fold::folds]]
        slices = torch.cat([scan.slices for scan in scans if scan not in left_out])
        for place, (arm, recipe) in enumerate(EXPERIMENT_RECIPES.items()):
            start, share = fold * len(scores) + place, 0.9 / (folds * len(scores))
            part = within(progress, 0.1 + start * share, 0.1 + (start + 1) * share)
            model = _trained(slices, recipe, steps, seed + fold, part)
            scores[arm] += [_score(scan, model) for scan in left_out]
        scored += left_out
    progress(1, "Done")
    settings = {"simulated": True, "distinct_bodies": len(names), "subjects": len(scans) // len(STATIONS)}
    return settings | {"folds": folds, "steps": steps} | {name: _compared(name, scored, scores) for name in STATIONS}


def _simulate(paths: dict[str, Path], rng: np.random.Generator, progress: Progress) -> list[_Scan]:
    scans = []
    pixel_mm = EXPERIMENT_RECIPES["paper"].architecture.spacing_mm[1]
    for place, (name, path) in enumerate(paths.items()):
        progress(place / len(paths), "Simulating exams")
        body = with_bones(read_body(path))
        for _ in range(_SUBJECTS_PER_BODY if has_pelvis_and_abdomen(body) else 0):
            for station, each in simulate_stations(body, pixel_mm, rng).items():
                volumes = each.images | {"noisy": noisy_labels(each, rng), "truth": marked(each.marrow)}
                stack = torch.from_numpy(np.stack([volumes[key].array for key in ("water", "fat", "noisy")], axis=1))
                slices = stack.half()[stack[:, 2].amax(dim=(1, 2)) > 0]
                grid = each.marrow.grid.with_spacing(each.marrow.grid.spacing_mm * (_SCORED_EVERY, 1, 1))
                sparse = {key: volume.resampled(grid, nearest=True) for key, volume in volumes.items()}
                scans.append(_Scan(name, station, slices, sparse))
    return scans


def _trained(slices: torch.Tensor, recipe: Recipe, steps: int, seed: int, progress: Progress) -> MarrowSegmenter:
    with TemporaryDirectory(prefix="wbdwi-") as temporary:
        folder, draw = Path(temporary), partial(draw_augmented, slices)
        checkpoint, once = folder / "checkpoint.pt", replace(recipe, reuses=0)
        network, _ = train_network(draw, once, steps, seed, checkpoint, progress, learner=MARROW_LEARNER)
        save_model(network, ModelCard("fold", recipe.architecture, "", (), {}), folder)
        return MarrowSegmenter(folder)


def _score(scan: _Scan, model: MarrowSegmenter) -> Scores:
    maps = model.predict({name: scan.scored[name] for name in ("water", "fat")}).maps
    found, truth = marked(maps["probability"]), scan.scored["truth"]
    zone = zone_around(truth)
    return {
        **dict(zip(_DICE, (dice(found, scan.scored["noisy"]), dice(found, truth)), strict=True)),
        "error_auroc": auroc(maps["uncertainty"].array[zone], (found.array != truth.array)[zone]),
    }


def _compared(station: str, scans: Sequence[_Scan], scores: dict[str, list[Scores]]) -> Scores:
    places = [place for place, scan in enumerate(scans) if scan.station == station]
    own = {arm: [each[place] for place in places] for arm, each in scores.items()}
    bodies = [scans[place].body for place in places]
    return {
        arm: summarise(each)
        | ({} if arm == "plain" else {"against_plain": compare_dice(each, own["plain"], bodies, _DICE)})
        for arm, each in own.items()
    }
