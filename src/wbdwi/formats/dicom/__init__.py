"""DICOM: read headers, choose the acquisition, assemble stations, write."""
