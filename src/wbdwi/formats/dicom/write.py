"""Writing simulated images as classic single-frame DICOM, laid out as a Siemens scanner exports them."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from wbdwi.core.atomic import replacing
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom.vendors import SIEMENS_B_VALUE

SIMULATOR_MODEL_NAME = "wbdwi simulator"
_DIXON_TYPES = {"water": "WATER", "fat": "FAT", "in": "IN_PHASE", "opp": "OPP_PHASE"}


@dataclass
class StudyWriter:
    """Writes one series a call. The same `key` gives the same UIDs."""

    folder: Path
    key: str
    series_count: int = 0

    def write_trace(self, images: Mapping[float, Volume]) -> None:
        series = self._new_series("ep2d_diff_stir_TRACEW", ["DIFFUSION", "TRACEW"])
        for b_value, volume in images.items():
            self._write_diffusion(series, volume, b_value, f"*ep_b{b_value:g}t")

    def write_derived(self, kind: str, volume: Volume, b_value: float, fitted: list[float]) -> None:
        """`kind` is ADC or CALC_BVALUE."""
        series = self._new_series(f"ep2d_diff_stir_{kind}", ["DIFFUSION", kind] + ["TRACEW"] * (kind != "ADC"))
        self._write_diffusion(series, volume, b_value, f"*ep_b{min(fitted):g}_{max(fitted):g}")

    def write_dixon(self, contrast: str, volume: Volume) -> None:
        series = self._new_series(f"t1_vibe_dixon_{contrast}", ["DIXON", _DIXON_TYPES[contrast]])
        _set(series, {"ScanningSequence": "GR", "SequenceName": "*fl3d2", "EchoTime": 2.39, "RepetitionTime": 6.6})
        self._write_slices(series, volume)

    def _uid(self, *parts: object) -> str:
        return generate_uid(entropy_srcs=["/".join(str(part) for part in (self.key, *parts))])

    def _new_series(self, description: str, types: list[str]) -> Dataset:
        self.series_count += 1
        series = Dataset()
        series.file_meta = FileMetaDataset()
        series.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        _set(
            series,
            {
                "ImageType": ["DERIVED", "PRIMARY", *types],
                "SOPClassUID": MRImageStorage,
                "Modality": "MR",
                "Manufacturer": "SIEMENS (simulated)",
                "ManufacturerModelName": SIMULATOR_MODEL_NAME,
                "PatientName": "Simulated",
                "PatientID": f"SIM-{self._uid()[-8:]}",
                "PatientPosition": "HFS",
                "StudyInstanceUID": self._uid("study"),
                "FrameOfReferenceUID": self._uid("frame"),
                "SeriesInstanceUID": self._uid(self.series_count),
                "SeriesNumber": self.series_count,
                "SeriesDescription": description,
                "InstanceNumber": 0,
                "ScanningSequence": "EP",
                "MagneticFieldStrength": 1.5,
                "EchoTime": 64,
                "RepetitionTime": 6000,
            },
        )
        return series

    def _write_diffusion(self, series: Dataset, volume: Volume, b_value: float, sequence: str) -> None:
        series.SequenceName = sequence
        group, creator, number = SIEMENS_B_VALUE
        series.private_block(group, creator, create=True).add_new(number & 0xFF, "IS", round(b_value))
        self._write_slices(series, volume)

    def _write_slices(self, series: Dataset, volume: Volume) -> None:
        grid = volume.grid
        folder = self.folder / f"series{self.series_count:03d}"
        folder.mkdir(parents=True, exist_ok=True)
        _set(series, plane_elements(grid))
        for index, pixels in enumerate(np.rint(np.nan_to_num(volume.array)).clip(0, 65535).astype("<u2")):
            series.InstanceNumber += 1
            series.SOPInstanceUID = self._uid(self.series_count, series.InstanceNumber)
            series.ImagePositionPatient = slice_position(grid, index)
            series.PixelData = pixels.tobytes()
            write_dataset(series, folder / f"{int(series.InstanceNumber):04d}.dcm")


def write_dataset(dataset: Dataset, path: Path) -> None:
    """By way of memory: on a full disk, pydicom raises an error that has lost its number and holds a traceback."""
    encoded = io.BytesIO()
    dataset.save_as(encoded, enforce_file_format=True)
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


def plane_elements(grid: Grid) -> dict[str, object]:
    """What the slices of a 16-bit image have in common, by keyword."""
    return {
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "PixelSpacing": _decimals(grid.spacing_mm[1:]),
        "SliceThickness": _decimals(grid.spacing_mm)[0],
        "SpacingBetweenSlices": _decimals(grid.spacing_mm)[0],
        "ImageOrientationPatient": _decimals(grid.axes[:, :0:-1].T.ravel()),
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
    }


def slice_position(grid: Grid, index: int) -> list[str]:
    return _decimals(grid.to_patient((index, 0, 0)))


def _set(dataset: Dataset, values: Mapping[str, object]) -> None:
    for keyword, value in values.items():
        setattr(dataset, keyword, value)


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.6f}" for value in values]
