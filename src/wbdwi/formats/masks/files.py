"""Which entries of a folder may hold a mask. Only what is known to hold none is passed over."""

import re
from pathlib import Path

from wbdwi.formats.image_checks import has_suffix

MASK_FORMATS = "Save it as NRRD, NIfTI, MetaImage, DICOM SEG or RTSTRUCT, which say where it lies in the patient."
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "dicomdir")
_NOTES = (".txt", ".md", ".rtf", ".doc", ".docx", ".odt", ".pdf", ".html", ".log", ".csv", ".xlsx", ".json")
_EDITORS_FILES = (".mrml", ".ctbl", ".label", ".itksnap")  # scenes and colour tables, which refer to a mask
_PICTURES = (".png", ".jpg", ".jpeg")
_NAMED_AS_MASK = re.compile(r"lesion|skelet|marrow|mask|seg|label|slice|roi|^(im\w*?)?[\d_-]+\.")
_VOXEL_FILES = (".img", ".img.gz", ".raw", ".raw.gz", ".zraw")
_HEADERS = (".hdr", ".hdr.gz", ".nhdr", ".mhd")


def first_word(path: Path) -> str:
    """The name before all its suffixes, in lower case."""
    return path.name.lower().partition(".")[0].strip()


def entries_of(folder: Path) -> list[Path]:
    """Without what file managers and editors leave behind."""
    return [path for path in sorted(folder.glob("[!.~]*")) if path.name.lower() not in _LITTER]


def possible_masks(folder: Path) -> list[Path]:
    """Files and folders, but neither notes, screenshots, nor the voxels that belong to a header."""
    entries = entries_of(folder)
    headers = {first_word(path) for path in entries if has_suffix(path, *_HEADERS)}

    def is_aside(path: Path) -> bool:
        if has_suffix(path, *_PICTURES):
            return not _NAMED_AS_MASK.search(f"{folder.name}/{path.name}".lower().removeprefix("edited/"))
        is_voxels = has_suffix(path, *_VOXEL_FILES) and first_word(path) in headers
        return is_voxels or has_suffix(path, *_NOTES, *_EDITORS_FILES)

    return [path for path in entries if (possible_masks(path) if path.is_dir() else not is_aside(path))]
