"""A small simulated exam of the pelvis and abdomen, with DWI and Dixon."""

DIXON_PROTOCOL = {"b_values": (50, 900), "stations": 2, "slices": 20, "rows": 104, "columns": 140, "pixel_mm": 2.6}
DIXON_SUBJECT = {"lesions": 30, "marrow": "bright", "seed": 32}


def copy_images(exam, folder, *contrasts):
    folder.mkdir()
    for contrast in contrasts:
        for path in exam.glob(f"*_{contrast}.nii.gz"):
            (folder / path.name).write_bytes(path.read_bytes())
    return folder
