"""Volumes and ADC as a TID 1500 measurement report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard

from wbdwi.core.errors import InputError
from wbdwi.core.version import VERSION
from wbdwi.formats.dicom.derived import codes
from wbdwi.formats.dicom.derived.study import PRODUCT, RESEARCH_USE, Study, uid_of

_ADC_FIGURES = {
    "adc_median_um2_s": codes.MEDIAN,
    "adc_mean_um2_s": codes.MEAN,
    "adc_sd_um2_s": codes.STANDARD_DEVIATION,
}
_LONGEST_TEXT = 64


@dataclass(frozen=True)
class Signature:
    """A reader's word that they have checked the masks as they are now."""

    reader: str
    organization: str

    def __post_init__(self) -> None:
        for text in (self.reader, self.organization):
            if not (text.strip() and text.isprintable() and "\\" not in text and len(text.encode()) <= _LONGEST_TEXT):
                raise InputError(
                    "Signing off needs the reader's name and their organization.",
                    f"Give both, each in up to {_LONGEST_TEXT} characters and without a backslash.",
                )


def measurement_report(
    study: Study,
    sources: Sequence[Dataset],
    segmentations: Mapping[str, Dataset],
    results: dict[str, Any],
    signature: Signature | None,
) -> Dataset:
    """A group for each segmentation, with the figures and warnings of `results.json`."""
    comments = [f"{RESEARCH_USE.capitalize()}.", *(warning["message"] for warning in results["warnings"])]
    device = sr.DeviceObserverIdentifyingAttributes(uid_of(PRODUCT), name=PRODUCT)
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(standard.DCM.Device, device)
        ),
        procedure_reported=codes.MR_PROCEDURE,
        imaging_measurements=[
            _group(each, sources[0].SeriesInstanceUID, results[name], [*_disease_comments(name, results), *comments])
            for name, each in segmentations.items()
        ],
        title=standard.DCM.ImagingMeasurementReport,
    )
    referenced = [each.SOPInstanceUID for each in segmentations.values()]
    return sr.ComprehensiveSR(
        evidence=[*sources, *segmentations.values()],
        content=content[0],
        is_complete=True,
        is_final=signature is not None,
        is_verified=signature is not None,
        verifying_observer_name=signature.reader if signature else None,
        verifying_organization=signature.organization if signature else None,
        **study.new_series("measurements", referenced, results, signature and (signature, datetime.now())),
    )


def _disease_comments(mask: str, results: dict[str, Any]) -> list[str]:
    figures = results[mask]
    if not figures.get("pattern"):
        return []
    text = "Pattern: {pattern}. Focal lesions: {count}, with {focal_ml:.1f} ml. Diffuse disease: {diffuse_ml:.1f} ml."
    return [text.format(**figures)] + [
        f"Suspicious {name}, not in this volume: {results[name]['count']}, with {results[name]['volume_ml']:.1f} ml."
        for name in ("nodes", "viscera")
        if results.get(name, {}).get("count")
    ]


def _group(
    segmentation: Dataset, source_series_uid: str, figures: dict[str, Any], comments: Sequence[str]
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    (segment,) = segmentation.SegmentSequence
    volume_ml = figures["tdv_ml" if "tdv_ml" in figures else "volume_ml"]
    measurements = [sr.Measurement(codes.VOLUME, volume_ml, codes.CM3, method=codes.SUM_OF_VOXELS)]
    measurements += [
        sr.Measurement(codes.ADC, figures[key], codes.UM2_PER_S, derivation=derivation)
        for key, derivation in _ADC_FIGURES.items()
        if figures.get(key) is not None
    ]
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            segment.SegmentNumber,
            source_series=sr.SourceSeriesForSegmentation(source_series_uid),
        ),
        finding_type=segment.segmented_property_type,
        algorithm_id=sr.AlgorithmIdentification(PRODUCT, VERSION),
        measurements=measurements,
    )
    for comment in (f"Mask: {segment.SegmentLabel}.", *comments):
        group[0].ContentSequence.append(sr.TextContentItem(codes.COMMENT, comment, "CONTAINS"))
    return group
