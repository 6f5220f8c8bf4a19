"""Slicer's DICOM database, as an index in memory."""

from pathlib import Path

import pydicom

from host.binding import QtCore


class ctkDICOMDatabase(QtCore.QObject):
    isOpen = QtCore.Property(bool, lambda self: self._headers is not None)

    def __init__(self):
        super().__init__()
        self._headers = None

    def openDatabase(self, _file):
        self._headers = {}

    def closeDatabase(self):
        self._headers = None

    def patients(self):
        return sorted({header.PatientID for header in self._headers.values()})

    def studiesForPatient(self, patient):
        return self._values("StudyInstanceUID", PatientID=patient)

    def seriesForStudy(self, study):
        return self._values("SeriesInstanceUID", StudyInstanceUID=study)

    def filesForSeries(self, series):
        return [path for path, header in self._headers.items() if header.SeriesInstanceUID == series]

    def nameForPatient(self, patient):
        return self._values("PatientName", PatientID=patient)[0]

    def descriptionForStudy(self, study):
        return self.fieldForStudy("StudyDescription", study)

    def fieldForStudy(self, field, study):
        return self._values(field, StudyInstanceUID=study)[0]

    def _values(self, keyword, **where):
        matching = (each for each in self._headers.values() if all(each.get(key) == where[key] for key in where))
        return sorted({str(each.get(keyword, "")) for each in matching})


class ctkDICOMIndexer(QtCore.QObject):
    def addDirectory(self, database, folder):
        for path in Path(folder).rglob("*.dcm"):
            database._headers[str(path)] = pydicom.dcmread(path, stop_before_pixels=True)
