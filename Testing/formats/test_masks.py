"""Whatever a reader puts in `edited/` is used rightly, or refused by name."""

import shutil
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import wbdwi
from support import masks
from support.masks import BODY, FIRST, GRID, LESIONS, SECOND, SKELETON, box, image, write_seg, write_segmentation
from support.strategies import reordered
from wbdwi.core.exam import Identity
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.formats.masks.plausibility import require_plausible
from wbdwi.formats.masks.reader import read_segments
from wbdwi.formats.segmentations import read_mask
from wbdwi.workflows.reading import Reading


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    return masks.tiny_case(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def edited(mapped, tmp_path):
    return shutil.copytree(mapped, tmp_path / "case") / "edited"


def read(edited):
    return {name: mask.array for name, mask in Case(edited.parent).read_edited_masks(GRID).items()}


def saved(array, name="lesions.nii.gz", grid=GRID):
    def write(folder):
        (folder / name).parent.mkdir(exist_ok=True)
        sitk.WriteImage(image(array, grid), folder / name)

    return write


def both(*writers):
    return lambda folder: [write(folder) for write in writers]


def named(layered=False, **segments):
    return lambda folder: write_segmentation(folder / "lesions.seg.nrrd", layered=layered, **segments)


def seg(segments, *arguments, **options):
    return lambda folder: write_seg(folder / "lesions.dcm", segments, *arguments, **options)


def rtstruct(*arguments, **structures):
    return lambda folder: masks.write_rtstruct(folder / "lesions.dcm", structures, *arguments)


def text(*names):
    return lambda folder: [(folder / name).write_text("text") for name in names]


def cut_short(folder):
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-40])


def by_nibabel(kind, name):
    return lambda folder: nibabel.save(kind(LESIONS.T.astype(np.uint8), np.eye(4)), folder / name)


def shifted(voxels):
    return GRID.window(voxels, GRID.shape)


OUTLINE = masks.rectangles(range(12), (-9, 60), (-9, 60))
NOISE = np.random.default_rng(1).random(GRID.shape)
DWI = (100 + 300 * BODY + 900 * LESIONS) * (0.8 + 0.4 * NOISE)
FINE = GRID.with_spacing((2.5, 1, 1))
RIGHT = {
    "SEG": seg({"Lesion 1": FIRST, "Läsion 2": SECOND}),
    "SEG with a wrong thickness": seg({"": LESIONS}, thickness_mm=1),
    "SEG of thinner slices": seg({"Tumor": Volume(LESIONS, GRID).resampled(FINE).array}, grid=FINE),
    "fractional SEG": seg({"Bone metastases": LESIONS}, "FRACTIONAL"),
    "label map SEG": seg({"L3": FIRST, "T12": SECOND}, "LABELMAP"),
    "RTSTRUCT along edges": rtstruct(BODY=OUTLINE, GTV1=masks.lesion_contours(0), Unused=[]),
    "RTSTRUCT through centres": rtstruct(ROI_1=masks.lesion_contours(0.5)),
    "DICOM slices": lambda folder: masks.write_slices(folder / "Lesions", LESIONS),
    "pair": saved(LESIONS, "lesions.hdr"),
    "packed pair": saved(LESIONS, "lesions.img.gz"),
    "detached header": saved(LESIONS, "lesions.mhd"),
    "a file for each lesion": both(saved(FIRST, "lesions/a.nii"), saved(SECOND, "lesions/b.nrrd")),
    "a label for each lesion": saved((FIRST * 3 + SECOND * 200).astype(np.uint8)),
    "a new segment": named(Lesions=FIRST, Segment_2=SECOND),
    "probability": saved(np.where(LESIONS, 0.7 + 0.3 * NOISE, 0.05 * NOISE)),
    "percent": saved(np.where(LESIONS, 70 + 30 * NOISE, 5 * NOISE).astype(np.uint8)),
    "NaN for nothing": saved(np.where(LESIONS, 1, np.nan), "lesions.nrrd"),
    "beside notes": both(saved(LESIONS), text("notes.txt", "Thumbs.db", "lesions.json", "Screenshot.png", ".DS_Store")),
}
REFUSED = {
    "an image": (saved(DWI.astype(np.int16)), "lesions.nii.gz holds an image"),
    "an image of 8 bits": (saved((DWI / DWI.max() * 255).astype(np.uint8)), "holds an image"),
    "an image from 0 to 1": (saved(DWI / DWI.max()), "holds an image"),
    "a bright image": (saved(BODY * (0.5 + 0.4 * NOISE)), "holds an image"),
    "a map of logits": (saved(np.where(LESIONS, 5.0, -5.0)), "holds an image"),
    "a vague probability": (saved(LESIONS * 0.4), "depends on the threshold"),
    "blurred labels": (saved(ndimage.uniform_filter(FIRST + 2.0 * SECOND, 2)), "blurred by resampling"),
    "inverted": (saved(~LESIONS), "all of the body"),
    "in air": (saved(box((2, 5), (0, 4), (0, 8))), "outside the body"),
    "bone and lesion as 1 and 2": (saved(SKELETON + LESIONS.astype(np.uint8)), "may be the skeleton"),
    "unnamed layers": (named(layered=True, Segment_1=LESIONS, Segment_2=SKELETON), "may be the skeleton"),
    "the skeleton alone": (named(Skeleton=SKELETON), "no segment for the lesions"),
    "a segment that may be no lesion": (named(Lesions=FIRST, Quimby=SECOND), "segment 2 of lesions.seg.nrrd"),
    "a segment that is denied": (named(Segment_1=FIRST, not_a_lesion=SECOND), "segment 2"),
    "an array by ITK": (saved(LESIONS, grid=Grid.centred(GRID.shape, 1, (23.5, 19.5, 5.5))), "no position"),
    "an array by nibabel": (by_nibabel(nibabel.Nifti1Image, "lesions.nii"), "lesions.nii has no position"),
    "a lost origin": (saved(LESIONS, grid=Grid.from_steps(GRID.shape, GRID.steps_mm, (0, 0, 0))), "no position"),
    "Analyze": (by_nibabel(nibabel.AnalyzeImage, "lesions.hdr"), "lesions.hdr is no NIfTI"),
    "half a pair": (text("lesions.hdr"), "its .img is missing"),
    "the other half": (text("lesions.img"), "lesions.img cannot be read"),
    "a mesh": (text("lesions.stl"), "lesions.stl cannot be read"),
    "points": (text("lesions.mrk.json"), "lesions.mrk.json cannot be read"),
    "pictures": (both(lambda folder: (folder / "lesions").mkdir(), text("lesions/a.png")), "a.png cannot be read"),
    "a zip": (text("masks.zip"), "edited/masks.zip"),
    "another folder": (saved(LESIONS, "reader/lesions.nii"), "edited/reader"),
    "an old version": (saved(LESIONS, "lesions.old.nii"), "edited/lesions.old.nii"),
    "two versions": (both(saved(LESIONS, "lesions/a.nii"), saved(FIRST | SECOND, "lesions/b.nii")), "two versions"),
    "SEG of another exam": (seg({"Lesion": LESIONS}, FrameOfReferenceUID="1.2.9"), "another exam"),
    "RTSTRUCT of another exam": (rtstruct("1.2.9", GTV=masks.lesion_contours(0)), "another exam"),
    "SEG cut short": (both(seg({"Lesion": LESIONS}), cut_short), "lesions.dcm is damaged"),
    "RTSTRUCT cut short": (both(rtstruct(GTV=masks.lesion_contours(0)), cut_short), "lesions.dcm is damaged"),
    "oblique contours": (rtstruct(GTV=[[(1, 12, 16), (3, 12, 26), (3, 20, 26)]]), "oblique"),
    "contours beyond the images": (rtstruct(GTV=OUTLINE), "outside this case"),
}


@pytest.mark.parametrize("kind", RIGHT)
def test_mask_is_read_as_drawn(edited, kind):
    RIGHT[kind](edited)
    found = read(edited)
    assert found.keys() == {"lesions"}
    assert np.array_equal(found["lesions"], LESIONS)
    assert Case(edited.parent).edits.stamps()["lesions"]
    Case(edited.parent).edits.set_aside("lesions")
    assert read(edited) == {}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_is_no_plain_mask_is_refused_by_name(edited, kind):
    write, cause = REFUSED[kind]
    write(edited)
    with pytest.raises(wbdwi.InputError, match=cause):
        read(edited)


def test_mask_may_fill_a_small_phantom_but_not_a_body(edited):
    saved(BODY, "skeleton.nii")(edited)
    assert np.array_equal(read(edited)["skeleton"], BODY)
    body = Volume(BODY, Grid.centred(GRID.shape, 10))
    with pytest.raises(wbdwi.InputError, match="8736 ml, which is much or all of the body"):
        require_plausible(body, "skeleton", body.with_array(DWI), "skeleton.nii")


def test_pair_is_read_without_nibabel_as_in_slicer(edited, monkeypatch):
    RIGHT["pair"](edited)
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert np.array_equal(read(edited)["lesions"], LESIONS)


@pytest.mark.parametrize("shift", [(0.5, 0, 0), (0, 0.5, 0.5), (0.3, 0.2, 0.4)])
@pytest.mark.parametrize("interpolator", [sitk.sitkLinear, sitk.sitkBSpline])
@pytest.mark.parametrize("top", [1, 255])
def test_smoothly_resampled_mask_keeps_its_volume(edited, shift, interpolator, top):
    moved = sitk.ConstantPad(image(LESIONS * np.float32(top), shifted(shift)), [4] * 3, [4] * 3)
    sitk.WriteImage(sitk.Resample(moved, image(LESIONS), interpolator=interpolator), edited / "lesions.nrrd")
    assert read(edited)["lesions"].sum() == pytest.approx(LESIONS.sum(), rel=0.08)


@pytest.mark.parametrize(
    "write",
    [
        named(Skeleton=SKELETON, Lesions=LESIONS),
        named(layered=True, Segment_1=LESIONS, Bone=SKELETON),
        seg({"Skeleton (automatic)": SKELETON, "Lesions (corrected)": LESIONS}),
        both(saved(SKELETON, "lesions/skeleton.nii"), saved(LESIONS, "lesions/tumour.nii")),
    ],
)
def test_segmentation_with_skeleton_and_lesions_gives_both(edited, write):
    write(edited)
    found = read(edited)
    assert np.array_equal(found["lesions"], LESIONS) and np.array_equal(found["skeleton"], SKELETON)


def test_emptied_lesions_beside_a_skeleton_are_zero_ml(edited):
    named(Skeleton=SKELETON, Lesions=np.zeros_like(LESIONS))(edited)
    results = wbdwi.stats(edited.parent)
    assert (results.tdv_ml, results.skeleton_ml) == (0, pytest.approx(SKELETON.sum() * GRID.voxel_ml))


def test_exported_seg_comes_back_as_it_left(edited, tmp_path):
    saved(LESIONS)(edited)
    wbdwi.export(edited.parent, dicom=tmp_path / "dicom")
    (edited / "lesions.nii.gz").unlink()
    shutil.copy(tmp_path / "dicom" / "lesions.dcm", edited)
    assert wbdwi.stats(edited.parent).tdv_ml == pytest.approx(LESIONS.sum() * GRID.voxel_ml)


def test_correcting_the_lesions_keeps_a_skeleton_that_came_in_their_file(case):
    reading = Reading(case)
    lesions, skeleton = reading.draft.masks["lesions"], reading.draft.masks["skeleton"]
    skeleton = Voxels(skeleton.indices[1000:], skeleton.grid) | lesions
    labels = (skeleton.mask().array + lesions.mask().array.astype(np.uint8)).astype(np.uint8)
    saved = image(labels, reading.grid)
    for key, value in {"1_Name": "Lesions", "1_LabelValue": "2", "1_Layer": "0", "0_Name": "Skeleton"}.items():
        saved.SetMetaData(f"Segment{key}", value)
    sitk.WriteImage(saved, case / "edited" / "lesions.seg.nrrd")
    reading = Reading(case)
    reading.remove_lesion(reading.draft.lesions[0])
    reading.save()
    assert Reading(case).draft.masks == {"skeleton": skeleton, "lesions": reading.draft.masks["lesions"]}


@given(st.integers(0, 99), st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))
def test_seg_in_any_plane_gives_its_voxels(tmp_path_factory, seed, order, flips):
    mask = np.random.default_rng(seed).random(GRID.shape) > 0.9999 - seed / 20_000
    mask[6, 20, 20] = True
    turned, path = reordered(Volume(mask, GRID), order, flips), tmp_path_factory.mktemp("seg") / "mask.dcm"
    write_seg(path, {"Lesion": turned.array}, grid=turned.grid)
    assert np.array_equal(read_mask(path, GRID).array, mask)


@given(st.floats(3, 9), st.floats(0, 1), st.floats(0, 1))
def test_round_contour_holds_the_centres_within_it(tmp_path_factory, radius, down, across):
    angles, path = np.linspace(0, 2 * np.pi, 90), tmp_path_factory.mktemp("rt") / "mask.dcm"
    circle = np.column_stack(
        [angles * 0 + 4, 20 + down + radius * np.sin(angles), 20 + across + radius * np.cos(angles)]
    )
    masks.write_rtstruct(path, {"GTV": [circle]})
    rows, columns = np.indices(GRID.shape[1:])
    distance, found = np.hypot(rows - 20 - down, columns - 20 - across), read_mask(path, GRID).array
    assert found[4][distance < radius - 0.02].all() and found.sum() <= (distance < radius + 0.02).sum()
    assert read_segments(path, GRID, Identity())[0].meaning == "lesions"
