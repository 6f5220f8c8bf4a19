"""The marrow part of `evaluate`: on simulated bodies, and on real scans with labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from wbdwi.analysis.dixon import fat_fraction
from wbdwi.analysis.marrow import MARROW_THRESHOLD
from wbdwi.analysis.statistics import fat_fraction_of
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.images import read_volume
from wbdwi.formats.segmentations import read_mask
from wbdwi.models.marrow_inference import MarrowSegmenter
from wbdwi.training.marrow.exams import STATIONS, DixonStation, simulate_stations
from wbdwi.training.marrow.scoring import zone_scores
from wbdwi.training.scoring import Scores, dice, percent_off, summarise
from wbdwi.training.simulator.bones import with_bones
from wbdwi.training.simulator.label_maps import read_body

_PIXEL_MM = 1.6  # not the network's own


def marked(share: Volume) -> Volume:
    return share.with_array(share.array >= MARROW_THRESHOLD)


def marrow_on_scans(scans: Sequence[Path], model: MarrowSegmenter, progress: Progress) -> Scores:
    """Each `X_water` image has its `X_labels` beside it."""
    each_exam = []
    for number, path in enumerate(scans):
        progress(number / len(scans), "Scoring real scans")
        if "water" not in path.name:
            raise InputError(f"{path.name} is not named as a water image.", "Give X_water files, beside X_labels.")
        image = read_volume(path)
        labels = read_mask(path.with_name(path.name.replace("water", "labels")), image.grid)
        if not labels.array.any():
            raise InputError(f"The labels of {path.name} are empty.", "Leave that scan out.")
        maps = model.predict({"water": image}).maps
        each_exam.append(zone_scores(marked(maps["probability"]), maps["uncertainty"], labels))
    return summarise(each_exam) | {"each_exam": each_exam}


def marrow_on_bodies(
    paths: Mapping[str, Path], model: MarrowSegmenter, count: int, seed: int, progress: Progress
) -> Scores:
    each_exam: list[Scores] = []
    for place, (name, path) in enumerate(paths.items()):
        body = with_bones(read_body(path))
        for number in range(count):
            progress((place + number / count) / len(paths), "Scoring simulated exams")
            stations = simulate_stations(body, _PIXEL_MM, np.random.default_rng((seed, place, number)))
            each_exam += [{"body": name, "station": key, **_score(each, model)} for key, each in stations.items()]
    by_station = {name: summarise([each for each in each_exam if each["station"] == name]) for name in STATIONS}
    return {"distinct_bodies": len(paths), **by_station, "each_exam": each_exam}


def _score(station: DixonStation, model: MarrowSegmenter) -> Scores:
    water, truth = station.images["water"], marked(station.marrow)
    found, alone = (marked(model.predict(each).maps["probability"]) for each in (station.images, {"water": water}))
    fraction = water.with_array(fat_fraction(water.array, station.images["fat"].array))
    measured, true = fat_fraction_of(fraction, Voxels.of(found)), station.fat_fraction
    return {
        "dice": dice(found, truth),
        "dice_from_water_alone": dice(alone, truth),
        "volume_error_percent": percent_off(int(found.array.sum()), int(truth.array.sum())),
        "fat_fraction_error_points": None if measured is None or true is None else 100 * abs(measured - true),
    }
