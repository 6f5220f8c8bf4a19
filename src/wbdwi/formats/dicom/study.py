"""The readable headers of one study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity, Notice
from wbdwi.core.progress import Progress
from wbdwi.formats.dicom import classify
from wbdwi.formats.dicom.frames import split_frames
from wbdwi.formats.dicom.headers import Header, is_dicom, read_header
from wbdwi.formats.dicom.pixels import damaged


def read_headers(files: Sequence[Path], progress: Progress) -> tuple[list[Header], int, list[Notice]]:
    """A header for each slice, the number of files that are not DICOM, and warnings of harmless damage."""
    decoded: dict[tuple[int, bytes], Any] = {}
    headers: dict[tuple[str, ...], Header] = {}
    broken, other_files = [], 0
    for number, path in enumerate(files):
        progress(number / len(files), "Reading DICOM headers")
        if not is_dicom(path):
            other_files += 1
        elif (header := read_header(path, decoded)) is None or header.is_cut_short:
            broken.append((path, header))
        elif header.text("StudyInstanceUID"):  # a DICOMDIR has none
            # A file exported twice counts once.
            key = ("SeriesInstanceUID", "SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")
            headers[tuple(header.text(tag) for tag in key)] = header
    readable = [frame for header in headers.values() for frame in _frames(header)]
    notices = []
    for path, header in broken:
        # Damage to a series that is plainly not DWI harms nothing.
        if (
            header is None
            or "PixelData" not in header.dataset
            or not all(map(classify.reason_to_skip, _frames(header)))
        ):
            known = readable[0] if readable else header
            raise damaged(known.identity.redact(path.name) if known else path.name)
        message = f"A file of series {header.text('SeriesNumber')} is cut short. That series is not used."
        notices.append(Notice("damaged-file", message))
    return readable, other_files, list(dict.fromkeys(notices))


def _frames(file: Header) -> list[Header]:
    try:
        return split_frames(file)
    except Exception as error:  # nested elements are parsed only now, and pydicom raises many kinds on damage
        raise damaged(file.identity.redact(file.path.name)) from error


def only_identity(headers: Sequence[Header]) -> Identity:
    patients = {(header.text("PatientID"), header.text("PatientName").upper().strip("^")) for header in headers}
    studies = {header.text("StudyInstanceUID") for header in headers}
    if len(patients) > 1 or len(studies) > 1:
        what = f"{len(patients)} patients" if len(patients) > 1 else f"{len(studies)} studies"
        raise InputError(f"The folder holds {what}, which are never merged.", "Give the folder of one study.")
    return headers[0].identity if headers else Identity()
