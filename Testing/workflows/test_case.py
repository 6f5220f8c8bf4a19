import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import wbdwi
from support.exams import snapshot, station, write_images
from support.strategies import reordered
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume
from wbdwi.workflows.reading import Reading


def block(case, start=(60, 50, 70), shape=(4, 5, 6)):
    """A mask cropped to its content, as editors save them."""
    return Volume(np.full(shape, 7, np.uint8), Case(case).read_map("adc").grid.window(start, shape))


def test_stats_repeats_the_analysis(analysed, case):
    before = snapshot(case)
    assert wbdwi.stats(case).content == analysed.content
    assert snapshot(case) == before


@pytest.mark.parametrize("name", ["lesions.seg.nrrd", "Lesions.nii.gz"])
def test_dropped_in_mask_wins(case, name):
    edit = block(case)
    write_volume(reordered(edit, (1, 2, 0), (True, True, False)), case / "edited" / name)
    results = wbdwi.stats(case)
    assert results.tdv_ml == pytest.approx(120 * edit.grid.voxel_ml)
    assert results.adc_median_um2_s == pytest.approx(
        np.nanmedian(Case(case).read_map("adc").array[60:64, 50:55, 70:76])
    )
    assert "corrected by a reader" in results.report.read_text(encoding="utf-8")


def test_every_layer_of_a_segmentation_counts(case):
    first, second = block(case), block(case)
    first.array[1:], second.array[:3] = 0, 0
    sitk.WriteImage(sitk.Compose(first.to_sitk(), second.to_sitk()), case / "edited" / "lesions.seg.nrrd")
    assert [row.volume_ml for row in wbdwi.stats(case).lesions] == pytest.approx([30 * first.grid.voxel_ml] * 2)


def test_emptied_mask_is_zero_ml_with_no_adc(case):
    edit = block(case)
    write_volume(edit.with_array(edit.array * 0), case / "edited" / "lesions.seg.nrrd")
    results = wbdwi.stats(case)
    assert (results.tdv_ml, results.adc_median_um2_s, results.content["lesions"]["count"]) == (0, None, 0)


def test_no_job_loses_a_correction_or_a_users_file(simulated, case):
    write_volume(block(case), case / "edited" / "lesions.seg.nrrd")
    (case / "maps" / "mine.nrrd").write_text("keep")
    edits, tdv_ml = snapshot(case / "edited"), wbdwi.stats(case).tdv_ml
    assert wbdwi.maps(simulated / "exam", case).tdv_ml == tdv_ml
    assert wbdwi.analyze(simulated / "exam", case, fit="weighted").tdv_ml == tdv_ml
    assert snapshot(case / "edited") == edits
    assert (case / "maps" / "mine.nrrd").read_text() == "keep"
    with pytest.raises(wbdwi.InputError, match="other map settings"):
        wbdwi.maps(simulated / "exam", case)


def test_lesions_follow_a_corrected_skeleton(simulated, analysed, case):
    skeleton = Case(case).read_automatic_mask("skeleton", Case(case).read_map("adc").grid)
    skeleton.array[: skeleton.grid.shape[0] // 2] = False
    write_volume(skeleton, case / "edited" / "skeleton.seg.nrrd")
    at_once = wbdwi.stats(case)
    assert "skeleton-changed" in [notice.code for notice in at_once.warnings]
    assert Reading(case).draft.masks["lesions"].volume_ml == at_once.tdv_ml
    again = wbdwi.analyze(simulated / "exam", case)
    assert 0 < again.tdv_ml == at_once.tdv_ml < analysed.tdv_ml
    reading = Reading(case)
    reading.reset()
    assert reading.draft.masks["lesions"].volume_ml == analysed.tdv_ml
    assert [notice.code for notice in again.warnings] == ["partial-coverage"]
    (case / "edited" / "skeleton.seg.nrrd").unlink()
    assert wbdwi.stats(case).tdv_ml == analysed.tdv_ml


@pytest.mark.parametrize(
    ("names", "start", "cause"),
    [
        (["lesions.nrrd"], (900, 0, 0), "outside this case"),
        (["Segmentation.seg.nrrd"], (0, 0, 0), "not clear what"),
        (["lesions.nrrd", "lesions.nii"], (0, 0, 0), "not clear what"),
    ],
)
def test_doubtful_edit_is_refused_not_ignored(case, names, start, cause):
    for name in names:
        write_volume(block(case, start), case / "edited" / name)
    with pytest.raises(wbdwi.InputError, match=cause):
        wbdwi.stats(case)


def test_another_exam_or_a_strangers_folder_is_refused(case, tmp_path):
    exam, before = write_images(tmp_path / "exam", station()), snapshot(case)
    with pytest.raises(wbdwi.InputError, match="another exam"):
        wbdwi.analyze(exam, case)
    assert snapshot(case) == before
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(wbdwi.InputError, match="would be replaced"):
        wbdwi.maps(exam, tmp_path)


def test_case_inside_its_exam_is_not_read_as_exam(tmp_path):
    write_images(tmp_path, station())
    assert wbdwi.maps(tmp_path, tmp_path / "case").content == wbdwi.maps(tmp_path, tmp_path / "case").content


def test_interrupted_run_leaves_the_old_case_or_none(simulated, case, tmp_path):
    def stop_late(share, _):
        if share > 0.8:
            raise KeyboardInterrupt

    before = snapshot(case)
    for folder in (case, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            wbdwi.analyze(simulated / "exam", folder, lesion_threshold=5, progress=stop_late)
    assert snapshot(case) == before
    assert not (tmp_path / "new").exists()


def test_case_cut_off_while_files_move_in_is_finished_by_the_next_job(simulated, analysed, case, monkeypatch):
    move = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda path, to: 1 / 0 if path.name == "s0.nrrd" else move(path, to))
        wbdwi.analyze(simulated / "exam", case)
    assert not (case / "results.json").exists()
    assert wbdwi.stats(case).content == analysed.content


def test_case_without_results_is_not_taken_for_whole(simulated, analysed, case):
    (case / "results.json").unlink()
    with pytest.raises(wbdwi.InputError, match="did not finish"):
        wbdwi.stats(case)
    assert wbdwi.analyze(simulated / "exam", case).content == analysed.content


def test_newer_case_is_refused(case):
    provenance = json.loads((case / "provenance.json").read_bytes())
    (case / "provenance.json").write_text(json.dumps({**provenance, "format": 2}))
    with pytest.raises(wbdwi.InputError, match="newer"):
        wbdwi.stats(case)
