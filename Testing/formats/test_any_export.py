"""However an exam of known ADC is labelled and anonymised, its ADC is right or it is refused."""

from collections import Counter
from random import Random

import numpy as np
import pydicom

from support.exams import adc_error, part, rewrite, station, true_adc, write_4d, write_dicom, write_images
from support.vendors import SIEMENS_B, item
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.formats.images import write_volume

MAKERS = ("SIEMENS", "GE MEDICAL SYSTEMS", "Philips", "TOSHIBA", "CANON_MEC", "UIH", "Hitachi")
TYPES = (["ORIGINAL", "PRIMARY", "OTHER"], ["DERIVED", "SECONDARY"], ["DERIVED", "PRIMARY", "DIFFUSION"], [])
DESCRIPTIONS = ("", "DWIBS", "WB DWI b800", "diff with ADC", "Synthetic: DWI", "t1 b0", "dwi_COMP")
BLANKED = ("ScanningSequence", "SequenceName", "EchoTime", "DiffusionBValue", "ImageComments", "FrameOfReferenceUID")
NEIGHBOURS = ("T1_reg_to_b0", "b0_T1", "mean_b0", "b900_mask", "lesions_b900", "calc_b1400", "t2", "adc", "B02_water")
MOST_ERROR_UM2_S = 2


def small_stations(random):
    b_values = random.choice([(50, 900), (0, 800), (0, 50, 900), (50, 400, 800)])
    return [station(5 * n, slices=2, plane=(5, 6), b_values=b_values) for n in range(0, 2 * random.randint(1, 2), 2)]


def mark_as(file, maker, b_value, block, largest_b):
    """As that maker's scanner would, with its private elements in `block`."""

    def private(group, creator, offset, vr, value):
        file.add_new((group, block), "LO", creator)
        file.add_new((group, block << 8 | offset), vr, value)

    if maker == "SIEMENS":
        return private(0x0019, "SIEMENS MR HEADER", 0x0C, "IS", int(b_value))
    file.SequenceName = ""
    if maker == "UIH":
        private(0x0065, "Image Private Header", 0x09, "FD", b_value)
    elif maker == "Hitachi":
        file.SharedFunctionalGroupsSequence = item(MRDiffusionSequence=item(DiffusionBValue=b_value))
    elif maker == "CANON_MEC":
        file.ImageComments = f"b={b_value:g}"
    elif maker == "Philips":
        slope = (1, 2, 4)[file.SeriesNumber % 3]
        file.PixelData = (file.pixel_array * slope).astype("<u2").tobytes()
        file.DiffusionBValue, file.RescaleSlope, file.RescaleIntercept = (
            b_value,
            1 / slope if "ADC" in file.ImageType else 1.5,
            0,
        )
        private(0x2001, "Philips Imaging DD 001", 0x03, "FL", b_value)
        private(0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", slope)
    elif maker == "TOSHIBA":
        if b_value:
            file.DiffusionBValue = b_value
    else:
        private(0x0043, "GEMS_PARM_01", 0x39, "IS", [int(largest_b and b_value and largest_b) or int(b_value), 8, 0, 0])
        if largest_b:
            private(0x0019, "GEMS_ACQU_01", 0xBB, "DS", f"{(b_value / largest_b) ** 0.5:.6f}")


def write_any_dicom(folder, random):
    stations, maker = small_stations(random), random.choice(MAKERS)
    b_values = sorted(stations[0].images)
    study = write_dicom(folder, [part(s, b) for s in stations for b in b_values] if random.random() < 0.4 else stations)
    acquired, grid = study.series_count, stations[0].grid
    if random.random() < 0.5:
        study.write_derived("ADC", Volume(true_adc(grid), grid), random.choice((0, b_values[-1])), b_values)
    if random.random() < 0.5:
        study.write_derived("CALC_BVALUE", Volume(3000 * np.exp(-1400e-6 * true_adc(grid)), grid), 1400, b_values)
    if random.random() < 0.3:
        study.write_dixon("water", stations[0].images[b_values[0]])
    block, largest_b = random.choice((0x10, 0x10, 0x11, 0x35)), random.choice((0, b_values[-1]))
    own = {"ImageType": random.choice(TYPES), "SeriesDescription": random.choice(DESCRIPTIONS)}
    common = {keyword: None for keyword in (*BLANKED, "ImageType", "SeriesDescription") if random.random() < 0.15}
    common["Manufacturer"] = random.choice((maker, maker, "", "ANONYMOUS"))
    removed = random.choices(("nothing", "creators", "private"), (4, 1, 1))[0]

    def change(file):
        b_value = float(file[SIEMENS_B].value) if SIEMENS_B in file else None
        file.remove_private_tags()
        if b_value is not None:
            mark_as(file, maker, b_value, block, largest_b * (file.SeriesNumber <= acquired))
        file.update((own if file.SeriesNumber <= acquired else {}) | common)
        for tag in [tag for tag in file.keys() if tag.is_private]:  # noqa: SIM118
            if removed == "private" or (removed == "creators" and tag.is_private_creator):
                del file[tag]

    with pydicom.config.disable_value_validation():
        rewrite(folder, change)


def write_any_images(folder, random):
    label, suffix = random.choice(("", "B01_", "sub-ROI2_", "t1_")), random.choice((".nii", ".nrrd"))
    is_4d, is_misordered, stations = random.random() < 0.5, random.random() < 0.2, small_stations(random)
    for number, each in enumerate(stations):
        stem, b_values = f"{label}station{number}", sorted(each.images)
        if is_4d:
            order = random.sample(b_values, len(b_values))
            write_4d(folder / f"{stem}{suffix}", each, order)
            stated = [b_values[-1 - b_values.index(b)] for b in order] if is_misordered else order
            if random.random() < 0.5:
                np.savetxt(folder / f"{stem}.bvec", np.outer((1, 0, 0), np.sqrt(np.divide(stated, max(stated)))))
                stated = [b and max(stated) for b in stated]
            np.savetxt(folder / f"{stem}.bval", stated)
        else:
            write_images(folder, each, stem + "_b{b}" + suffix)
    grid = stations[0].grid
    for name in random.sample(NEIGHBOURS, 2):
        write_volume(Volume(true_adc(grid) * (1 if name == "adc" else 9), grid), folder / f"{label}{name}{suffix}")


def outcome(folder, write, seed):
    write(folder / str(seed), Random(seed))
    try:
        error = adc_error(folder / str(seed))
    except InputError:
        return "refused"
    return "right" if error < MOST_ERROR_UM2_S else f"seed {seed}: off by {error:.0f}"


def test_any_dicom_export(tmp_path):
    found = Counter(outcome(tmp_path, write_any_dicom, seed) for seed in range(100))
    assert found.keys() == {"right", "refused"}
    assert found["right"] >= 60


def test_any_folder_of_images(tmp_path):
    found = Counter(outcome(tmp_path, write_any_images, seed) for seed in range(60))
    assert found.keys() == {"right", "refused"}
    assert found["right"] >= 45
