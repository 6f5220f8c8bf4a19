"""The one way in for an exam: a folder, a zip or a single file."""

import os
import tempfile
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Request
from wbdwi.core.progress import Progress, silent
from wbdwi.formats.case import is_case
from wbdwi.formats.dicom.elements import is_dicom
from wbdwi.formats.dicom.exam import read_dicom_exam
from wbdwi.formats.image_exam import read_image_exam
from wbdwi.formats.image_names import SIDECAR_SUFFIXES, describe_images
from wbdwi.formats.images import image_stem
from wbdwi.formats.privacy import without_file_names

MAX_FILES = 200_000
MAX_UNPACKED_BYTES = 30 * 2**30
_WHAT_AN_EXAM_IS = "Give a folder or zip of DICOM files, or of NIfTI, NRRD or MetaImage files."


def read_exam(path: Path, progress: Progress = silent, request: Request | None = None) -> Exam:
    request = request or Request()
    if not path.exists():
        raise InputError("The exam's path does not exist.", "Check its spelling.")
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    if path.is_dir():
        return _read_files(_files_under(path), request, progress)
    if path.suffix.lower() != ".zip":
        beside = (each for each in path.parent.iterdir() if each.suffix.lower() in SIDECAR_SUFFIXES)
        return _read_files(list(dict.fromkeys([path, *beside])), request, progress)
    with tempfile.TemporaryDirectory(prefix="wbdwi-") as folder:
        _unpack(path, Path(folder))
        return _read_files(_files_under(Path(folder)), request, progress)


def _read_files(files: list[Path], request: Request, progress: Progress) -> Exam:
    exam = _read_by_kind(files, request, progress)
    if request.listing:  # its warnings are shown, and those of any other job are stored
        return exam
    return replace(exam, notices=[replace(n, message=without_file_names(n.message, files)) for n in exam.notices])


def _read_by_kind(files: list[Path], request: Request, progress: Progress) -> Exam:
    others = [path for path in files if image_stem(path) is None]
    if any(is_dicom(path) for path in others):
        if any(image.is_dwi for image in describe_images(files)):
            raise InputError("The folder holds both DICOM files and DWI image files.", "Give a folder with one kind.")
        return read_dicom_exam(others, request, progress)
    if len(others) < len(files):
        return read_image_exam(files, request, progress)
    raise InputError("No DICOM or image files were found." if files else "The folder is empty.", _WHAT_AN_EXAM_IS)


def _files_under(root: Path) -> list[Path]:
    def unreadable(error: OSError) -> None:
        raise InputError("A folder of the exam cannot be read.", "Check its permissions.") from error

    if is_case(root):
        raise InputError("This folder is a case that wbdwi wrote, not an exam.", "Use `wbdwi stats` on a case.")
    files: list[Path] = []
    for folder, subfolders, names in os.walk(root, onerror=unreadable, followlinks=True):
        # A case written inside its exam's folder holds b-value images too.
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and not is_case(Path(folder, name))]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
        _check_count(len(files))
    return sorted(path for path in files if path.is_file())


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"The exam has more than {MAX_FILES:,} files.", "Give the folder of one exam.")


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_count(len(archive.infolist()))
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"The zip unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB.", "Zip one exam only.")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError("The zip is damaged or has a password.", "Unpack it yourself, or export it again.") from error
