"""Finding the DWI, and the images that go with it, in a DICOM study."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydicom.uid import JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLSNearLossless

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Identity, Notice, Request, Source, b_list
from wbdwi.core.progress import Progress, within
from wbdwi.core.strata import BMI_RANGE
from wbdwi.formats.acquisitions import Acquisition
from wbdwi.formats.assembly import Inventory, assemble
from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.b_values import settle_b_values
from wbdwi.formats.dicom.classify import NO_B_VALUE, UNSUPPORTED, Image
from wbdwi.formats.dicom.headers import Header, quiet_pydicom
from wbdwi.formats.dicom.pixels import read_quantity, read_signal
from wbdwi.formats.dicom.series import by_series, rejoin_series, set_echo_times
from wbdwi.formats.dicom.slices import Slice, load, read_slice, volumes_of_series
from wbdwi.formats.dicom.study import read_study
from wbdwi.formats.dicom.write import SIMULATOR_MODEL_NAME
from wbdwi.formats.series_kinds import ADC_MAP, names_reversed_polarity
from wbdwi.formats.stacks import PLANES, Setting, Stack, merge_near_b_values

_LOSSY_SYNTAXES = (JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLSNearLossless)
_SLICE_MM = 5
_B_REMEDY = "Export it again, keeping the vendor's private tags, or give all the b-values with --b-values."


def read_dicom_exam(files: Sequence[Path], request: Request, progress: Progress) -> Exam:
    with quiet_pydicom():
        images, other_files, damage = read_study(files, request.study, within(progress, 0, 0.6))
        images.sort(key=lambda image: image.header.number("SeriesNumber") or 0)
        set_echo_times(images)
        rejoin_series(images)
        settle_b_values(images, request.b_values)
        study = _Study(images)
        inventory = study.inventory()
        inventory.notices += damage
        if other_files:
            inventory.left_out.append(Source(f"{other_files} other file{'s' * (other_files > 1)}", "not DICOM"))
        progress(0.6, "Reading images")
        exam, chosen = assemble(inventory, request)
        return study.described(exam, chosen)


class _Study:
    """Turns images into stacks, and remembers a header of each stack."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images = images
        self.identity = images[0].header.identity if images else Identity()
        self.headers: dict[Stack, Header] = {}

    def inventory(self) -> Inventory:
        dwi = [image for image in self.images if not image.reason_to_skip]
        skipped = {(image.series, image.reason_to_skip): image for image in self.images if image.reason_to_skip}
        dwi_series = {image.series for image in dwi}
        found = Inventory(_no_dwi({reason for _, reason in skipped}))
        without_b = [image for image in self.images if image.reason_to_skip == NO_B_VALUE]
        unknown = {series[0].series: series for series in by_series(without_b)}
        for (series, reason), image in skipped.items():
            if reason == NO_B_VALUE and (series in dwi_series or not dwi or _is_needed(unknown[series], dwi)):
                raise InputError(f"{self._label(image)} holds {NO_B_VALUE}.", _B_REMEDY)
            if reason in (NO_B_VALUE, UNSUPPORTED):
                message = f"{self._label(image)} is left out, and may be a station: its images are {reason}."
                found.notices.append(Notice("series-unreadable", message))
        found.left_out = [self._source(image, reason or "") for (_, reason), image in skipped.items()]
        for setting, slices in _by_setting(dwi).items():
            nominal = merge_near_b_values(each.image.b_value or 0.0 for each in slices)
            found.dwi += self._stacks(setting, slices, partial(_nominal_b, nominal))
        # Neither of these may stand in the way of the DWI.
        with suppress(InputError):
            found.adc = self._stacks_of([each for each in self.images if each.kind.derived == ADC_MAP], lambda _: "ADC")
        dixon = [image for image in self.images if image.kind.dixon]
        # A contrast agent brightens water, and so lowers the fat fraction.
        plain = [image for image in dixon if not image.header.words("ContrastBolusAgent")]
        try:
            found.dixon = self._stacks_of(plain or dixon, lambda image: image.kind.dixon or "")
        except InputError as error:
            found.notices.append(Notice.dixon_unusable(error.cause))
        return found

    def described(self, exam: Exam, chosen: Acquisition | None) -> Exam:
        if chosen is None:
            models = (header.text("ManufacturerModelName") for header in self.headers.values())
            return replace(exam, identity=self.identity, simulated=SIMULATOR_MODEL_NAME in models)
        headers = [self.headers[stack] for place in chosen.layout.places for stack in place.stacks]
        first = min(headers, key=lambda header: header.number("SeriesNumber") or 0)
        pieced = [stack for place in chosen.layout.places if len(place.sources) > 1 for stack in place.stacks]
        if any(vendors.has_lost_scale(self.headers[stack]) for stack in pieced):
            raise InputError(
                "The b-values are in separate series, each on a scale of its own as Philips writes them, and their "
                "scale slopes were removed, so ADC would be wrong.",
                "Export them again, keeping the vendor's private tags.",
            )
        lossy = Notice("lossy-compression", "The DWI was compressed with loss, which alters ADC. Export the originals.")
        return replace(
            exam,
            notices=exam.notices + [lossy] * any(map(_is_lossy, headers)),
            identity=first.identity,
            scanner=_scanner(first),
            bmi=_bmi(first),
            simulated=first.text("ManufacturerModelName") == SIMULATOR_MODEL_NAME,
        )

    def _label(self, image: Image) -> str:
        number = image.header.number("SeriesNumber")
        return "A series without a number" if number is None else f"Series {number:.0f}"

    def _source(self, image: Image, detail: str) -> Source:
        description = self.identity.redact(image.header.text("SeriesDescription"))
        return Source(self._label(image), detail, description=description)

    def _stacks_of(self, images: Sequence[Image], contrast_of: Callable[[Image], str]) -> list[Stack[str]]:
        groups = _by_setting(images)
        return [stack for setting, slices in groups.items() for stack in self._stacks(setting, slices, contrast_of)]

    def _stacks[Contrast: (float, str)](
        self, setting: Setting, slices: Sequence[Slice], contrast_of: Callable[[Image], Contrast]
    ) -> list[Stack[Contrast]]:
        series = defaultdict(list)
        for each in slices:
            series[each.image.series].append(each)
        stacks = []
        for members in series.values():
            first = members[0].image
            contrasts = sorted({contrast_of(each.image) for each in members})
            content = (
                ", ".join(map(str, contrasts)) if first.b_value is None else f"b = {b_list(map(float, contrasts))}"
            )
            source = self._source(first, f"{content}; {len(members)} images")
            order = int(first.header.number("SeriesNumber") or 0)
            read = read_quantity if first.kind.derived == ADC_MAP else read_signal
            for contrast, run, grid in volumes_of_series(members, contrast_of, source.label):
                image, loader = run[0].image, partial(load, run, grid, read)
                stack = Stack(
                    contrast, grid.canonical(), source, order, loader, setting, _polarity(image), image.b_source
                )
                self.headers[stack] = image.header
                stacks.append(stack)
        return stacks


def _is_needed(series: Sequence[Image], dwi: Sequence[Image]) -> bool:
    """It is scanned as the DWI is, and either lies beyond it or may hold the b-value that it lacks."""
    image, scan = series[0], ("Rows", "Columns", "ScanningSequence", "FrameOfReferenceUID")
    alike = [each for each in dwi if each.echo_time_ms == image.echo_time_ms]
    if not any(all(each.header.words(key) == image.header.words(key) for key in scan) for each in alike):
        return False
    own_mm, others_mm = (
        {mm for each in images for mm in each.header.numbers("ImagePositionPatient")[2:]} for images in (series, alike)
    )
    is_beyond = any(all(abs(own - other) > _SLICE_MM for other in others_mm) for own in own_mm)
    return is_beyond or len({each.b_value for each in alike}) == 1


def _nominal_b(nominal: dict[float, float], image: Image) -> float:
    return nominal[image.b_value or 0.0]


def _polarity(image: Image) -> bool:
    if image.b_value is None:
        return True
    stated = vendors.polarity(image.header)
    return not names_reversed_polarity(image.header.text("SeriesDescription")) if stated is None else stated


def _by_setting(images: Sequence[Image]) -> dict[Setting, list[Slice]]:
    groups = defaultdict(list)
    for each in map(read_slice, images):
        image = each.image
        echo_time_ms = 0 if image.kind.dixon else image.echo_time_ms  # its contrasts come from different echoes
        frame = image.header.text("FrameOfReferenceUID")
        groups[Setting(frame, echo_time_ms, PLANES[each.plane.axis], image.kind.composed)].append(each)
    return groups


def _no_dwi(reasons: set[str | None]) -> InputError:
    if UNSUPPORTED in reasons:
        return InputError(f"The images are {UNSUPPORTED}.", "Export them again, keeping the vendor's private tags.")
    if ADC_MAP in reasons:
        return InputError(
            "The exam has a scanner ADC map but not the b-value images that it was made from.",
            "Export the acquired diffusion (trace) series too: every b-value, or at least the highest.",
        )
    return InputError(
        "The exam has no acquired diffusion-weighted series.",
        "Export the acquired diffusion (trace) series, with at least two b-values.",
    )


def _is_lossy(header: Header) -> bool:
    return header.text("LossyImageCompression") == "01" or header.text("TransferSyntaxUID") in _LOSSY_SYNTAXES


def _bmi(header: Header) -> float | None:
    bmi = (header.number("PatientWeight") or 0) / (header.number("PatientSize") or math.inf) ** 2
    return bmi if BMI_RANGE[0] <= bmi <= BMI_RANGE[1] else None


def _scanner(header: Header) -> dict[str, str | float | None]:
    is_stir = header.number("InversionTime") or "IR" in header.words("ScanningSequence")
    is_spectral = {"FS", "SFS", "WE"}.intersection(header.words("ScanOptions"))
    return {
        "manufacturer": header.text("Manufacturer"),
        "model": header.text("ManufacturerModelName"),
        "field_strength_t": header.number("MagneticFieldStrength"),
        "echo_time_ms": header.number("EchoTime"),
        "slice_thickness_mm": header.number("SliceThickness"),
        "fat_suppression": "STIR" if is_stir else "spectral" if is_spectral else None,
    }
