"""A case that is worked on again loses no correction, and keeps no outdated number."""

import shutil

import numpy as np
import pytest

import wbdwi
from support.exams import snapshot
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume
from wbdwi.workflows.reading import Reading


@pytest.fixture
def released(repository, tmp_path):
    """A small exam, its case as version 0.1 wrote it, and a quick model."""
    shutil.unpack_archive(repository / "Testing" / "stored" / "0.1.0.zip", tmp_path)
    return tmp_path


def save_half_over(case, name):
    mask = Case(case).read_automatic_mask(name, Case(case).read_map("adc").grid)
    kept = Voxels(Voxels.of(mask).indices[: np.count_nonzero(mask.array) // 2], mask.grid)
    write_volume(kept.mask(), case / "auto" / f"{name}.seg.nrrd")
    return kept


@pytest.mark.parametrize("job", ["stats", "analyze", "open"])
def test_mask_saved_over_the_automatic_one_is_a_correction(simulated, case, job):
    automatic, kept = snapshot(case / "auto"), save_half_over(case, "lesions")
    if job == "open":
        assert Reading(case).draft.masks["lesions"] == kept
    else:
        results = wbdwi.stats(case) if job == "stats" else wbdwi.analyze(simulated / "exam", case)
        assert (results.tdv_ml, results.content["lesions"]["mask"]) == (pytest.approx(kept.volume_ml), "edited")
    assert snapshot(case / "auto") == automatic
    save_half_over(case, "lesions")
    before = snapshot(case)
    with pytest.raises(wbdwi.InputError, match=r"Both auto/lesions\.seg\.nrrd and edited/"):
        wbdwi.stats(case)
    assert snapshot(case) == before


def test_released_case_is_not_analysed_over_a_readers_mask(released):
    case, options = released / "case", {"model": released / "model"}
    kept, skeleton = save_half_over(case, "lesions"), (case / "auto" / "skeleton.seg.nrrd").read_bytes()
    with pytest.raises(wbdwi.InputError, match=r"auto/lesions\.seg\.nrrd was changed"):
        wbdwi.analyze(released / "exam", case, **options)
    (case / "auto" / "lesions.seg.nrrd").rename(case / "edited" / "lesions.seg.nrrd")
    assert wbdwi.analyze(released / "exam", case, **options).tdv_ml == pytest.approx(kept.volume_ml)
    assert (case / "auto" / "earlier" / "skeleton.seg.nrrd").read_bytes() == skeleton
