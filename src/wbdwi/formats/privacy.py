"""What may be stored of an exam's text. Descriptions and file names often name the patient, so neither is stored."""

import hashlib
import re
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from wbdwi.formats.images import image_stem

_MAKERS = """siemens healthineers healthcare philips ge general electric medical systems canon toshiba mec hitachi
    fujifilm uih united imaging bruker biospin mri gmbh corporation ltd simulated"""
_MODELS = """magnetom aera altea amira avanto biograph mmr cima espree essenza flow free max lumina prisma sempra skyra
    sola sonata spectra symphony terra tim trio verio vida viato fit dot achieva ambition dstream elition evolution
    ingenia ingenuity intera multiva prodiva cx signa architect artist brivo champion creator discovery excite explorer
    hdx hdxt hero optima pet pioneer premier victor voyager mr vantage centurian elan fortian galan orian titan mrt
    echelon oasis oval smart synergy trillium umr upmr omega wbdwi simulator s t w x"""
_OUR_WORDS = "stir spectral"
_SAFE_WORDS = sorted(f"{_MAKERS} {_MODELS} {_OUR_WORDS}".split(), key=len, reverse=True)
_SAFE_NAME = re.compile(rf"(?>(?:{'|'.join(_SAFE_WORDS)})|\d{{1,3}}(?!\d)|[ _.,/()-]){{0,12}}", re.IGNORECASE)
_QUOTED = re.compile(r"""(?<![\w)])(['"]).*?\1(?!\w)""")  # as `repr` quotes what a file holds
_UNLISTED = re.compile(r"unlisted \([0-9a-f]{4}\)")


def safe_scanner(scanner: Mapping[str, Any]) -> dict[str, Any]:
    """Text that is not a known maker or model becomes a short code, which still shows a change of scanner."""

    def safe(text: str) -> str:
        if (_SAFE_NAME.fullmatch(text) and sum(map(str.isdigit, text)) <= 5) or _UNLISTED.fullmatch(text):
            return text
        return f"unlisted ({hashlib.sha256(ascii(text).encode()).hexdigest()[:4]})"

    return {key: safe(value) if isinstance(value, str) else value for key, value in scanner.items()}


def files_at(exam: Path) -> list[Path]:
    """A folder's or a zip's files, or a single image with those beside it."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(exam) as archive:
        return [exam, *map(Path, archive.namelist())]
    return [
        path for path in (exam.rglob("*") if exam.is_dir() else [exam, *exam.parent.glob("*")]) if not path.is_dir()
    ]


def without_file_names(message: str, files: Iterable[Path]) -> str:
    """A message about some of these files, as it may be stored."""
    patterns = set()
    for path in files:
        if (stem := image_stem(path)) and f"{stem}." in message:  # a remedy may name a sidecar that does not exist
            patterns.add(rf"{re.escape(stem)}(\.\w+)+")
        elif path.name in message and not (path.name.isdecimal() and len(path.name) < 5):
            patterns.add(re.escape(path.name))
    for pattern in sorted(patterns, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){pattern}(?!\w)", "(a file)", message)
    return _QUOTED.sub("(text)", message)
