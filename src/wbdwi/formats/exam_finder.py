"""Finding the exams under a folder: each DICOM study, each zip, and each folder of image files."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress
from wbdwi.formats.case import is_case
from wbdwi.formats.cohort import is_cohort
from wbdwi.formats.dicom.elements import is_dicom, scan_file
from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.exam_folders import is_part_of_an_exam
from wbdwi.formats.image_names import SIDECAR_SUFFIXES, ImageFile, describe_images
from wbdwi.formats.images import image_stem


@dataclass
class FoundExam:
    """Paths are relative to the root."""

    path: Path  # its zip, or the lowest folder that holds all its files
    files: list[str] = field(default_factory=list)  # none for a zip, or for a folder in which nothing was found
    study: str = ""  # tells apart the exams of one folder

    def stamp(self, root: Path) -> str:
        return stamp([root / file for file in self.files] or [root / self.path], root)


def find_exams(root: Path, progress: Progress) -> list[FoundExam]:
    """A folder directly under the root in which nothing is found counts too, so that it is not missed in silence."""
    if not root.is_dir():
        raise InputError("The root is not a folder.", "Give the folder that holds the exams.")
    exams: list[FoundExam] = []
    tops = set()
    studies: dict[str, dict[str, int]] = defaultdict(dict)  # for each file, a number for the image that it holds
    image_folders: dict[Path, list[str]] = defaultdict(list)
    strays: dict[Path, list[str]] = defaultdict(list)
    for folder, names in _walk(root):
        progress(0, f"Finding exams, {len(studies) + len(image_folders) + len(exams)} so far")
        tops.add(Path(*folder.parts[:1]))
        if names is None:
            exams.append(FoundExam(folder))
            continue
        has_images = any(image_stem(Path(name)) and ".seg." not in name.lower() for name in names)
        for path in (folder / name for name in names):
            if path.suffix.lower() == ".zip":
                exams.append(FoundExam(path))
            elif (found := None if image_stem(path) else _dicom_image(root / path)) is not None:
                if found[0]:
                    studies[found[0]][str(path)] = found[1]
                else:
                    strays[folder].append(str(path))
            elif has_images:
                image_folders[folder].append(str(path))
    in_dicom = [exam for study, images in studies.items() for exam in _copies(study, images)]
    exams += in_dicom + _unclaimed(strays, in_dicom)
    exams += _image_exams(root, image_folders, in_dicom)
    occupied = {Path(*Path(path).parts[:1]) for exam in exams for path in (str(exam.path), *exam.files)}
    if Path() not in occupied or len(exams) > 1:
        exams += [FoundExam(top) for top in tops - occupied - {Path()}]
    return sorted(exams, key=lambda exam: (exam.path, exam.study))


def stamp(paths: Iterable[Path], root: Path) -> str:
    """Changes when one of the files is written, added or taken away."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        try:
            status = path.stat()
        except OSError:
            continue
        digest.update(ascii((path.relative_to(root).as_posix(), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _walk(root: Path, folder: Path = Path(), above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[str] | None]]:
    """Each folder with its files' names, or with None if it cannot be read."""
    here = root / folder
    try:
        if (real := here.resolve()) in above or is_case(here) or is_cohort(here):
            return
        with os.scandir(here) as listed:
            entries = sorted((each.name, each.is_dir()) for each in listed if not each.name.startswith("."))
    except OSError:
        yield folder, None
        return
    yield folder, [name for name, is_folder in entries if not is_folder and not _is_special(here / name)]
    for name, is_folder in entries:
        if is_folder:
            yield from _walk(root, folder / name, (*above, real))


def _is_special(path: Path) -> bool:
    return not os.path.isfile(path)  # noqa: PTH113 (it never raises); reading a pipe would hang


def _dicom_image(path: Path) -> tuple[str, int] | None:
    """Its study, which is empty if the file is too damaged to say, and a number for the image. None if it is none."""
    try:
        if not is_dicom(path) or path.name.upper() == "DICOMDIR":
            return None
        file = scan_file(path)
    except Exception:  # the exam's own process meets the same fault, and reports it
        return "", 0
    header = Header(file, file.elements, {})
    if not (uid := header.raw("StudyInstanceUID").strip(b"\0 ")):
        return None if file.is_whole else ("", 0)
    return (uid + b" " + header.raw("PatientID").strip(b"\0 ")).decode("latin-1"), hash(header.raw("SOPInstanceUID"))


def _copies(study: str, images: dict[str, int]) -> list[FoundExam]:
    """One exam, unless the same images stand in each of its subfolders: those are copies, and not its series."""
    folder = Path(os.path.commonpath({str(Path(file).parent) for file in images}))
    branches: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for file, image in images.items():
        branches[Path(file).parent.parts[: len(folder.parts) + 1]][file] = image
    if len(branches) > 1 and set.intersection(*(set(branch.values()) for branch in branches.values())):
        return [exam for branch in branches.values() for exam in _copies(study, branch)]
    return [FoundExam(folder, list(images), study)]


def _unclaimed(strays: dict[Path, list[str]], exams: list[FoundExam]) -> list[FoundExam]:
    """A damaged file goes to the nearest exams around it, whose slice it may be. The rest are exams of their own."""
    rest: list[FoundExam] = []
    for folder, files in strays.items():
        around = [exam for exam in (*exams, *rest) if folder.is_relative_to(exam.path)]
        for exam in around:
            if len(exam.path.parts) == max(len(each.path.parts) for each in around):
                exam.files += files
        if not around:
            rest.append(FoundExam(folder, files, "unknown"))
    return rest


def _exam_folder(folder: Path, images: dict[Path, list[ImageFile]]) -> Path:
    """Directly under the root, a folder is an exam whatever it is called."""
    while len(folder.parts) > 1 and is_part_of_an_exam(folder, images[folder]):
        folder = folder.parent
    return folder


def _inherited_sidecars(root: Path, folder: Path, files: list[str]) -> list[str]:
    """In BIDS, those in the folders above an image may apply to it."""
    if not any(Path(file).name.lower().startswith("sub-") for file in files):
        return []
    above = (path for each in (folder, *folder.parents) for path in (root / each).glob("[!.]*"))
    found = {str(path.relative_to(root)) for path in above if path.suffix.lower() in SIDECAR_SUFFIXES}
    return sorted(found - set(files))


def _image_exams(root: Path, by_folder: dict[Path, list[str]], others: list[FoundExam]) -> list[FoundExam]:
    """Images without DWI that lie within another exam's folder, such as its masks, are no exam."""
    own = {folder: describe_images([root / file for file in files]) for folder, files in by_folder.items()}
    within: dict[Path, list[ImageFile]] = defaultdict(list)
    for folder, images in own.items():
        for each in (folder, *folder.parents):
            within[each] += images
    folders: dict[Path, list[str]] = defaultdict(list)
    for folder, files in by_folder.items():
        folders[_exam_folder(folder, within)] += files
    with_dwi = {_exam_folder(folder, within) for folder, images in own.items() if any(e.is_dwi for e in images)}
    taken = (with_dwi | {exam.path for exam in others}) - {Path()}
    return [
        FoundExam(folder, files + _inherited_sidecars(root, folder, files))
        for folder, files in folders.items()
        if folder in with_dwi or taken.isdisjoint([folder, *folder.parents])
    ]
