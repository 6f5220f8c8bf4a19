"""One stratum of a normal atlas while it is being built."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np

from wbdwi.analysis.deviation import by_upper_quartile, sd_scale, tested_signal
from wbdwi.analysis.moments import Moments
from wbdwi.analysis.stray_fat import FatRule
from wbdwi.core.errors import InputError
from wbdwi.core.exam import b_list
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import IMAGES, STATISTICS, Part, in_steps
from wbdwi.workflows.comparability import other_b_range
from wbdwi.workflows.scans import body_mask
from wbdwi.workflows.volunteers import Volunteer

_FINEST_MM = 2.0
_TESTED = ("high_b", "vcdwi")


class StratumSums:
    def __init__(self, part: Part, reference: Volunteer) -> None:
        self._part, self._reference, exam = part, reference.body, reference.scan.provenance["exam"]
        self._grid = reference.body.grid.with_spacing(
            np.maximum(reference.scan.maps["adc"].grid.spacing_mm, _FINEST_MM)
        )
        self._moments: dict[str, Moments] = defaultdict(partial(Moments, self._grid.shape))
        self._lines: dict[str, int] = {}  # by subject
        part.write_physique(reference.body.channels)
        part.entry.update(asdict(reference.stratum), b_values=exam["b_values"], scanner=exam["scanner"])
        part.entry.update(distortion_corrected=reference.scan.is_distortion_corrected, volunteers=[])
        part.entry.update(reference_line=reference.participant.line)

    @property
    def count(self) -> int:
        return self._part.count

    def add(self, volunteer: Volunteer) -> None:
        scan, participant, entry = volunteer.scan, volunteer.participant, self._part.entry
        if participant.subject in self._lines:
            raise InputError(f"It is a repeat of line {self._lines[participant.subject]}.", "A person counts once.")
        if other_b_range(b_values := scan.provenance["exam"]["b_values"], entry["b_values"]):
            cause = f"Its b-values ({b_list(b_values)}) are unlike the reference's ({b_list(entry['b_values'])})."
            raise InputError(cause, "Build an atlas for each protocol.")
        if scan.is_distortion_corrected != entry["distortion_corrected"]:
            cause = "Only one of it and the reference has a scan of reversed polarity."
            raise InputError(cause, "Build the atlas with --no-distortion-correction.")
        found, body = volunteer.registered_to(self._reference), body_mask(volunteer.body.channels, scan.maps)
        images = {name: scan.image(name) for name in IMAGES if name == "high_b" or name in scan.maps}
        tissue_share = FatRule().tissue_share(images["high_b"], images["adc"])
        for name in _TESTED:
            images[f"{name}_log"] = tested_signal(images[name], tissue_share, body, will_be_resampled=True)
            images[name] = by_upper_quartile(images[name], body)
        inside, *pulled = found.transform.pulled_together([body, *images.values()], self._grid)
        for name, image in zip(images, pulled, strict=True):
            values = np.where(inside.array > 0.5, image.array, np.float32(np.nan))
            self._moments[name].add(values)
            if name not in IMAGES:  # on disk until the stratum is calibrated
                np.save(self._part.folder / f"{name}-{participant.line}.npy", values)
        lean = found.transform.pulled(volunteer.body.channels["lean"], self._reference.grid)
        self._part.write(f"registered/line-{participant.line}", in_steps(lean))
        self._lines[participant.subject] = participant.line
        entry["volunteers"].append({"line": participant.line, "fingerprint": scan.provenance["fingerprint"]})
        entry["volunteers"][-1].update(asdict(found.quality))

    def write(self) -> Part:
        for name, moments in self._moments.items():
            if name in IMAGES:
                arrays = dict(
                    zip(STATISTICS, (moments.mean, moments.sd, moments.cv_percent, moments.count), strict=True)
                )
            else:
                arrays = {"mean": moments.mean, "sd": moments.sd, "count": moments.count}
            for statistic, array in arrays.items():
                self._part.write(f"{name}_{statistic}", Volume(array, self._grid))
        self._part.entry["sd_scale"] = {
            name: sd_scale(self._moments[f"{name}_log"], self._taken_back(f"{name}_log")) for name in _TESTED
        }
        return self._part

    def _taken_back(self, name: str) -> Iterator[Volume]:
        for path in sorted(self._part.folder.glob(f"{name}-*.npy")):
            yield Volume(np.load(path), self._grid)
            path.unlink()
