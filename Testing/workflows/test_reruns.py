"""A case that is worked on again loses no correction, and keeps no outdated number."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest

import wbdwi
from support.exams import snapshot, station, write_images
from wbdwi.cli.main import main
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume
from wbdwi.formats.json_files import write_json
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


def write_dixon(folder, fat=1.0):
    water = station().images[50]
    for name, image in {"water": water, "fat": water.with_array(water.array * fat / 3)}.items():
        write_volume(image, folder / f"{name}.nii")


def codes(results):
    return {notice.code for notice in results.warnings}


def write_block(case, name):
    grid = station().grid.window((2, 3, 3), (3, 4, 5))
    write_volume(Volume(np.ones(grid.shape, np.uint8), grid), case / "edited" / f"{name}.nrrd")
    return pytest.approx(60 * grid.voxel_ml)


def test_marrow_and_fat_fraction_go_when_the_dixon_images_change(tmp_path):
    exam, case = tmp_path / "exam", tmp_path / "case"
    exam.mkdir()
    write_dixon(exam)
    wbdwi.marrow(exam, case)
    marrow_ml, _ = write_block(case, "marrow"), write_block(case, "lesions")
    assert "mask-unused" in codes(wbdwi.stats(case))

    both = wbdwi.maps(write_images(exam, station()), case)  # DWI is added, and it is still the exam's case
    assert (both.marrow_ml, both.content["lesions"]["fat_fraction_median"]) == (marrow_ml, pytest.approx(0.25))
    older = Case(shutil.copytree(case, tmp_path / "older"))
    provenance = older.read_provenance()
    del provenance["marrow"]["dixon_sha256"]
    write_json(older.folder / "provenance.json", provenance)
    assert wbdwi.maps(exam, older.folder).marrow_ml == marrow_ml

    write_dixon(exam, fat=3)
    with pytest.raises(wbdwi.InputError, match=r"changed since edited/marrow\.nrrd was drawn"):
        wbdwi.marrow(exam, case)
    other = shutil.copytree(case, tmp_path / "other", ignore=shutil.ignore_patterns("marrow.nrrd"))
    again = wbdwi.marrow(exam, other)
    assert "fat_fraction_median" not in again.content["lesions"] and "dixon-changed" in codes(again)
    assert wbdwi.stats(other).content == again.content

    for folder in (case, older.folder):
        now = wbdwi.maps(exam, folder)
        assert "marrow" not in now.content and {"marrow-outdated", "mask-unused"} <= codes(now)
        assert now.content["lesions"]["fat_fraction_median"] == pytest.approx(0.5)
        assert not list(folder.glob("maps/marrow*")) and (folder / "edited" / "marrow.nrrd").exists()
    with pytest.raises(wbdwi.InputError, match="was drawn"):
        wbdwi.marrow(exam, case)
    (case / "edited" / "marrow.nrrd").unlink()
    assert not {"marrow-outdated", "dixon-changed"} & codes(wbdwi.marrow(exam, case))


def test_read_only_case_is_exported_and_each_number_names_its_mask(released, monkeypatch, capsys):
    case, make = released / "case", Path.mkdir
    before = snapshot(case)

    def mkdir(path, *arguments, **options):  # permissions would not hold for root, as which containers run
        if path.is_relative_to(case) and not path.exists():
            raise OSError(errno.EROFS, "Read-only file system")
        make(path, *arguments, **options)

    monkeypatch.setattr(Path, "mkdir", mkdir)
    assert main(["export", str(case), "--out", str(released / "out")]) == 0
    assert snapshot(case) == before and (released / "out" / "lesions.nii.gz").exists()
    shown = dict(line.split(":", 1) for line in capsys.readouterr().out.splitlines() if ":" in line)
    assert shown["Skeleton"].endswith("(corrected mask)")
    assert shown["TDV"].endswith("(automatic mask)") and shown["Median ADC"].endswith("(automatic mask)")
    with pytest.raises(wbdwi.InputError, match="cannot be written"):
        wbdwi.stats(case)


def test_slider_moved_on_one_visit_is_no_response(released):
    first, second = released / "case", shutil.copytree(released / "case", released / "second")
    reading = Reading(second)
    reading.set_threshold("lesions", 6)
    reading.save()
    found = wbdwi.compare(first, second, released / "out")
    assert (found["suggestion"], found["reasons"]) == ("not comparable", ["Changed lesion threshold: from 3 to 6."])
