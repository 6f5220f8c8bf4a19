"""The readable images of one study."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydicom.uid import EnhancedMRImageStorage, MRImageStorage

from wbdwi.core.errors import ChoiceError
from wbdwi.core.exam import Notice
from wbdwi.core.progress import Progress
from wbdwi.formats.dicom.classify import Image, classify
from wbdwi.formats.dicom.elements import is_dicom, scan_file
from wbdwi.formats.dicom.frames import split_frames
from wbdwi.formats.dicom.headers import Header

_MR_IMAGES = ("", MRImageStorage, EnhancedMRImageStorage)
_SAME_IMAGE = ("SeriesInstanceUID", "SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")


def read_study(files: Sequence[Path], number: int | None, progress: Progress) -> tuple[list[Image], int, list[Notice]]:
    """The study's slices, the number of files that are not DICOM, and warnings of harmless damage."""
    decoded: dict[tuple[Any, ...], Any] = {}
    headers: dict[tuple[bytes, ...], Header] = {}
    broken, other_files = [], 0
    for index, path in enumerate(files):
        progress(index / len(files), "Reading DICOM headers")
        if not is_dicom(path):
            other_files += 1
            continue
        file = scan_file(path)
        header = Header(file, file.elements, decoded)
        # A file that is cut between two elements looks whole.
        is_cut = not file.is_whole or not (file.has_pixels or header.words("StudyInstanceUID"))
        if is_cut and (file.has_pixels or _may_be_mr(header)):
            broken.append(header)
        elif header.words("StudyInstanceUID"):  # a DICOMDIR has none
            headers[tuple(map(header.raw, _SAME_IMAGE))] = header  # a file exported twice counts once
    studies = _studies(list(headers.values()))
    images = _choose(studies, number)
    others = {study[0].header.text("StudyInstanceUID") for study in studies if study is not images}
    notices = [_damage(header, images) for header in broken if header.text("StudyInstanceUID") not in others]
    return images, other_files, list(dict.fromkeys(notices))


def _may_be_mr(file: Header) -> bool:
    """Its class may be cut short too."""
    return any(uid.startswith(file.text("MediaStorageSOPClassUID")) for uid in _MR_IMAGES)


def _images(file: Header) -> list[Image]:
    return [classify(frame) for frame in split_frames(file)]


def _patient(header: Header) -> tuple[str, str]:
    return header.text("PatientID"), header.text("PatientName").upper().strip("^=")


def _studies(files: Sequence[Header]) -> list[list[Image]]:
    """By patient ID, and then by date: the choices are listed without either, since they may reach a log."""
    studies: dict[tuple[tuple[str, str], str], list[Image]] = defaultdict(list)
    for file in files:
        studies[_patient(file), file.text("StudyInstanceUID")] += _images(file)

    def order(key: tuple[tuple[str, str], str]) -> tuple[Any, ...]:
        identity = studies[key][0].header.identity
        return key[0], identity.study_date, identity.study_time, key[1]

    return [studies[key] for key in sorted(studies, key=order)]


def _choose(studies: Sequence[list[Image]], number: int | None) -> list[Image]:
    if len(studies) <= 1 and number in (None, 1):
        return studies[0] if studies else []
    if number is not None and 1 <= number <= len(studies):
        return studies[number - 1]
    owners = [_patient(study[0].header) for study in studies]
    patients, labels = list(dict.fromkeys(owners)), []
    for index, (owner, study) in enumerate(zip(owners, studies, strict=True)):
        patient = f"Patient {patients.index(owner) + 1} of {len(patients)} by ID"
        visit = f"study {owners[: index + 1].count(owner)} of {owners.count(owner)} by date"
        content = f"{len({image.series for image in study})} series, {len(study)} images"
        dwi = "with" if any(image.b_value for image in study) else "without"
        labels.append(f"{patient}, {visit}: {content}, {dwi} DWI")
    what = f"{len(patients)} patients" if len(patients) > 1 else f"{len(studies)} studies"
    cause = f"The folder holds {what}, which are never merged." if number is None else f"There is no study {number}."
    raise ChoiceError(cause, "study", labels)


def _damage(file: Header, study: Sequence[Image]) -> Notice:
    """Damage to a series that is plainly not DWI leaves ADC unharmed."""
    if not file.file.has_pixels or not all(image.reason_to_skip for image in _images(file)):
        raise file.damaged(study[0].header.identity if study else None)
    return Notice(
        "damaged-file", f"A file of series {file.number('SeriesNumber') or 0:.0f}, which is not DWI, is cut short."
    )
