import csv
import json
import shutil

import numpy as np
import pytest

import wbdwi
from support.dixon import DIXON_PROTOCOL, DIXON_SUBJECT, copy_images
from support.exams import snapshot, station, write_images
from wbdwi.analysis.marrow import prepare_dixon
from wbdwi.cli.main import main
from wbdwi.core.exam import Request, Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.formats.dicom.write import StudyWriter
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volume, write_volume
from wbdwi.formats.segmentations import read_mask, write_mask
from wbdwi.models.card import BUNDLED_MARROW_MODEL, BUNDLED_SKELETON_MODEL
from wbdwi.training.scoring import dice


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dixon")
    wbdwi.simulate(folder, protocol=wbdwi.Protocol(**DIXON_PROTOCOL, dixon=True), file_format="nifti", **DIXON_SUBJECT)
    return folder / "exam"


@pytest.fixture(scope="module")
def found(exam, tmp_path_factory):
    return wbdwi.marrow(exam, tmp_path_factory.mktemp("marrow") / "case")


@pytest.fixture
def own(found, tmp_path):
    return Case(shutil.copytree(found.case, tmp_path / "case"))


def codes(results):
    return [notice.code for notice in results.warnings]


def automatic(case):
    return case.read_automatic_mask("marrow", case.read_map("marrow_probability").grid)


def slab(exam, folder, **names):
    """A few slices of the lower station, under other names."""
    folder.mkdir()
    for name, contrast in names.items():
        image = read_volume(exam / f"station1_{contrast}.nii.gz")
        write_volume(image.resampled(image.grid.window((4, 0, 0), (8, *image.grid.shape[1:]))), folder / f"{name}.nrrd")
    return folder


def test_figures_follow_from_the_files_and_agree_with_the_truth(exam, found):
    case, section = Case(found.case), found.content["marrow"]
    mask, maps = automatic(case), {n: case.read_map(f"marrow_{n}").array for n in ("aleatoric", "epistemic")}
    assert (mask.array == (case.read_map("marrow_probability").array >= 0.5)).all()
    np.testing.assert_allclose(sum(maps.values()), case.read_map("marrow_uncertainty").array, atol=1e-6)
    assert all(each.min() >= 0 and 0.05 < each.max() <= 1 for each in maps.values())

    truth, fraction = read_mask(exam.parent / "truth" / "skeleton.seg.nrrd", mask.grid), case.read_map("fat_fraction")
    assert dice(mask, truth) > 0.7  # that truth includes the cortex
    assert section["volume_ml"] == pytest.approx(mask.array.sum() * mask.grid.voxel_ml)
    assert section["fat_fraction_median"] == pytest.approx(np.nanmedian(fraction.array[mask.array]))
    assert section["fat_fraction_median"] == pytest.approx(np.nanmedian(fraction.array[truth.array]), abs=0.03)
    low, high = section["volume_interval_ml"]
    assert 0.8 * section["volume_ml"] < low < section["volume_ml"] < high
    assert sum(region["volume_ml"] or 0 for region in section["regions"]) == pytest.approx(section["volume_ml"])
    in_view = {region["name"] for region in section["regions"] if region["in_view"]}
    assert "thoracic_spine" in in_view and "skull" not in in_view
    assert f'id="marrow-volume">{section["volume_ml"]:.0f}<' in found.report.read_text(encoding="utf-8")


def test_analysis_and_marrow_share_a_case_in_either_order(exam, found, own, tmp_path):
    mask = automatic(own)
    mask.array[:10] = False
    write_mask(mask, "marrow", own.edits.folder / "marrow.seg.nrrd")
    assert "lesions" not in wbdwi.maps(exam, own.folder).content
    both = wbdwi.analyze(exam, own.folder)
    assert both.marrow_ml == pytest.approx(Voxels.of(mask).volume_ml)
    assert both.content["marrow"]["volume_interval_ml"] is None
    assert both.lesions and all(0 < row.fat_fraction_median < 1 for row in both.lesions)
    assert 0.02 < both.content["lesions"]["fat_fraction_median"] < 0.25  # the simulator's range for tumour
    page = both.report.read_text(encoding="utf-8")
    assert all(part in page for part in ('id="marrow-volume"', 'id="tdv"', "Fat fraction, %"))

    lesions = own.read_automatic_mask("lesions", own.read_map("adc").grid)
    lesions.array[:20] = False
    write_mask(lesions, "lesions", own.edits.folder / "lesions.seg.nrrd")
    (own.edits.folder / "marrow.seg.nrrd").unlink()
    edited, before = wbdwi.stats(own.folder), snapshot(own.folder)
    again = wbdwi.marrow(exam, own.folder)
    assert again.content == edited.content and again.content["marrow"] == found.content["marrow"]
    assert again.tdv_ml < both.tdv_ml
    assert snapshot(own.folder) == before  # so a second run repeats the first exactly, too

    wbdwi.export(own.folder, tmp_path / "out")
    (row,) = csv.DictReader((tmp_path / "out" / "summary.csv").read_text().splitlines())
    assert float(row["marrow_ml"]) == pytest.approx(found.marrow_ml, abs=0.01)
    assert (read_mask(tmp_path / "out" / "marrow.nii.gz", mask.grid).array == automatic(own).array).all()


@pytest.mark.parametrize("names", [("fat",), ("in", "opp")])
def test_other_contrasts_give_a_mask_but_no_fat_fraction(exam, found, tmp_path, names):
    results = wbdwi.marrow(slab(exam, tmp_path / "exam", **{name: name for name in names}), tmp_path / "case")
    mask = automatic(Case(results.case))
    assert dice(mask, automatic(Case(found.case)).resampled(mask.grid)) > 0.6
    assert results.marrow_fat_fraction is None and codes(results)[-1] == "marrow-no-fat-fraction"
    assert ("opposed-phase" in results.warnings[-1].message) == (len(names) == 2)
    assert not list(results.case.glob("maps/*fat_fraction*"))


def test_exchanged_names_are_put_right(exam, tmp_path):
    right = wbdwi.marrow(slab(exam, tmp_path / "right", water="water", fat="fat"), tmp_path / "a")
    wrong = slab(exam, tmp_path / "wrong", water="fat", fat="water")
    repaired = wbdwi.marrow(wrong, tmp_path / "b")
    assert "dixon-swap-repaired" in codes(repaired)
    assert repaired.marrow_fat_fraction == pytest.approx(right.marrow_fat_fraction, abs=0.01)


def test_exchanged_names_in_a_sagittal_scan_give_no_fat_fraction(exam, tmp_path):
    images = {name: read_volume(exam / f"station1_{name}.nii.gz") for name in ("water", "fat")}
    grid = Grid.centred((40, 104, 7), (2.5, 2.5, 5), images["fat"].grid.centre_mm + np.array([10, 0, 0]))
    found = []
    for names in (("water", "fat"), ("fat", "water")):
        (folder := tmp_path / names[0]).mkdir()
        for name, image in zip(names, images.values(), strict=True):
            write_volume(image.resampled(grid), folder / f"{name}.nrrd")
        found.append(wbdwi.marrow(folder, folder / "case"))
    assert found[0].marrow_fat_fraction == pytest.approx(0.45, abs=0.05) and not found[0].warnings
    assert found[1].marrow_fat_fraction is None and codes(found[1]) == ["marrow-swap-excluded"]


def test_dicom_of_dixon_alone(exam, tmp_path):
    (tmp_path / "root" / "one").mkdir(parents=True)
    study = StudyWriter(tmp_path / "root" / "one", "dixon")
    for path in slab(exam, tmp_path / "images", water="water", fat="fat").iterdir():
        study.write_dixon(path.stem, read_volume(path))
    assert wbdwi.batch(tmp_path / "root", tmp_path / "out", job="marrow", dicom=True, workers=1)["failures"] == {}
    (row,) = csv.DictReader((tmp_path / "out" / "cohort.csv").read_text().splitlines())
    assert float(row["marrow_ml"]) > 20 and row["simulated"] == "yes" and row["warnings"] == "dicom-not-exported"
    case = tmp_path / "out" / "cases" / row["case"]
    assert Case(case).read_provenance()["fingerprint"] == wbdwi.inspect(tmp_path / "root" / "one")["fingerprint"]
    with pytest.raises(wbdwi.InputError, match="no DWI"):
        wbdwi.compare(case, case, tmp_path / "comparison")


def no_body(kind):
    rng, (slices, rows, columns) = np.random.default_rng(0), np.ogrid[:8, -48:48, -48:48]
    tank = (np.hypot(rows, columns) < 42) * (1 + 0 * slices)
    vials = np.hypot((rows + 12) % 24 - 12, (columns + 12) % 24 - 12)
    signal = {"noise": 0 * tank, "bottle": tank, "vials": tank * np.select([vials < 6, vials < 7], [0.5, 0], 1)}[kind]
    image = np.abs(300 * signal + rng.normal(0, 10, signal.shape)).astype(np.float32)
    return Volume(image, Grid.centred(image.shape, (5, 2, 2)))


@pytest.mark.parametrize("kind", ["noise", "bottle", "vials"])
def test_what_is_no_body_has_no_figures(tmp_path, kind):
    write_volume(no_body(kind), tmp_path / "water.nrrd")
    results = wbdwi.marrow(tmp_path / "water.nrrd", tmp_path / "case")
    assert results.marrow_ml is None and "marrow-unreliable" in codes(results)
    assert "No marrow figures" in results.report.read_text(encoding="utf-8")


def test_refusals_leave_nothing_behind(exam, own, tmp_path, capsys):
    blank = no_body("noise")
    write_volume(blank.with_array(0 * blank.array), tmp_path / "scan.nrrd")
    before = snapshot(own.folder)
    for cause, *arguments in (
        ("no Dixon images", write_images(tmp_path / "dwi", station())),
        ("--contrast", tmp_path / "scan.nrrd"),
        ("blank", tmp_path / "scan.nrrd", "--contrast", "water"),
        ("a marrow model is needed", exam, "--model", BUNDLED_SKELETON_MODEL),
        ("another exam", copy_images(exam, tmp_path / "other", "water"), "--out", own.folder),
    ):
        assert main(["marrow", "--out", str(tmp_path / "new"), *map(str, arguments)]) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists() and snapshot(own.folder) == before
    with pytest.raises(wbdwi.InputError, match="a skeleton model is needed"):
        wbdwi.analyze(exam, tmp_path / "new", model=BUNDLED_MARROW_MODEL)


def test_dwi_that_cannot_be_used_does_not_stand_in_the_way(exam, tmp_path):
    folder = copy_images(exam, tmp_path / "exam", "water", "b900")
    read = read_exam(folder, request=Request(for_marrow=True))
    assert len(read.dixon) == 2 and [notice.code for notice in read.notices] == ["dwi-unusable"]


def test_large_exam_is_binned_in_place(monkeypatch):
    monkeypatch.setattr("wbdwi.analysis.marrow._FINE_VOXELS", 1000)
    grid = Grid.centred((4, 31, 30), (5, 0.8, 0.8), (3, -7, 20))

    def ramp(grid):
        return (grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) @ (1, 2, 3) + 100).astype(np.float32)

    (image,) = prepare_dixon([Station({"water": Volume(ramp(grid), grid)})], is_axial=True).images.values()
    assert image.grid.shape == (4, 15, 15)
    np.testing.assert_allclose(image.array, ramp(image.grid), atol=1e-3)


def test_audit_finds_planted_faults_and_passes_over_outlines(own, tmp_path, capsys):
    labels, probability = automatic(own), own.read_map("marrow_probability").array
    write_mask(labels.with_array(np.roll(labels.array, 1, 2)), "marrow", tmp_path / "shifted.seg.nrrd")
    assert wbdwi.audit(own.folder, tmp_path / "shifted.seg.nrrd")["disagreements"] == []

    labels.array[:8], labels.array[20:23, 20:26, 60:66] = False, True
    write_volume(labels, tmp_path / "labels.nii.gz")
    assert main(["audit", str(own.folder), str(tmp_path / "labels.nii.gz"), "--out", str(tmp_path / "audit")]) == 0
    audited, image = json.loads(capsys.readouterr().out), read_volume(tmp_path / "audit" / "disagreements.nrrd").array
    assert audited["mislabelled_ml"] == pytest.approx(108 * labels.grid.voxel_ml, rel=0.1)
    assert (image[20:23, 20:26, 60:66] == 2).sum() == (image == 2).sum() and not (image[8:] == 1).any()
    assert (image == 1).sum() > 0.7 * (probability[:8] >= 0.9).sum()
