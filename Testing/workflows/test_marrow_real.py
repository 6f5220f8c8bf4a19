"""The marrow model on real scans, none of which it was trained on."""

import numpy as np
import pytest
from scipy import ndimage

import wbdwi
from wbdwi.formats.case import Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volume, write_volume


def marrow_of(exam, case, **options):
    results = wbdwi.marrow(exam, case, **options)
    return results, Case(case).read_map("marrow_probability").array >= 0.5


def test_lumbar_vertebrae_are_found_and_uncertainty_finds_the_errors(real_data):
    scans = [real_data / "labelled-mri" / "lumbar-water" / f"{number}_water.nii.gz" for number in ("08", "15")]
    scores = wbdwi.evaluate(kind="marrow", scans=scans)["real"]
    assert scores["dice"]["min"] > 0.8 and scores["error_auroc"]["min"] > 0.78
    assert scores["dice_reviewed_20_by_uncertainty"]["min"] > scores["dice_reviewed_20_at_random"]["max"]


def test_a_sagittal_slab_counts_as_a_body(real_data, tmp_path):
    results = wbdwi.marrow(real_data / "labelled-mri" / "lumbar-water" / "29_water.nii.gz", tmp_path / "case")
    regions = {region["name"]: region["volume_ml"] for region in results.content["marrow"]["regions"]}
    assert 155 < regions["lumbosacral_spine"] < 400  # the five bodies alone are labelled as 156 ml


def test_abdomen_has_marrow_in_the_vertebrae_and_not_in_discs_or_cord(real_data, tmp_path):
    folder = real_data / "labelled-mri" / "abdomen-slab"
    results, mask = marrow_of(folder / "image.nii.gz", tmp_path / "case", contrast="in")
    vertebrae, discs, cord = (read_volume(folder / "labels.nii.gz").array == label for label in (19, 20, 21))
    assert mask[ndimage.binary_erosion(vertebrae)].mean() > 0.8
    assert results.marrow_ml is not None
    assert mask[discs].mean() < 0.2 and mask[cord].mean() < 0.05


def test_tibial_marrow_is_mostly_fat(real_data, tmp_path):
    results, mask = marrow_of(real_data / "nifti" / "calves-dixon", tmp_path / "case")
    assert results.marrow_fat_fraction > 0.85 and 50 < results.marrow_ml < 130 and not results.warnings
    assert [region["name"] for region in results.content["marrow"]["regions"] if region["in_view"]] == ["limbs"]
    assert all(side.any(axis=(1, 2)).all() for side in np.split(mask, 2, axis=2))


def test_both_femora_are_found_from_water_alone(real_data, tmp_path):
    path = real_data / "nifti" / "legs-stations" / "station5.nii.gz"
    results, mask = marrow_of(path, tmp_path / "case", contrast="water")
    assert results.marrow_fat_fraction is None and 150 < results.marrow_ml < 350
    assert all(side.any(axis=(1, 2)).all() for side in np.split(mask, 2, axis=2))
    water = read_volume(path).array
    assert np.mean(water[mask] < 0.3 * np.median(water[water > water.mean()])) > 0.9  # and not in muscle


@pytest.mark.parametrize("name", ["siemens-e11-phantom", "philips-enhanced-noise", "uih-mosaic"])
def test_a_real_phantom_noise_and_brain_dwi_have_no_figures(real_data, tmp_path, name):
    images = read_exam(real_data / "dicom" / name).stations[0].images
    write_volume(images[min(images)], tmp_path / "water.nrrd")
    assert wbdwi.marrow(tmp_path / "water.nrrd", tmp_path / "case").marrow_ml is None
