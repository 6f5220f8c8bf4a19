"""What a test reads from the scene and the disk without the product's help."""

import json
import re

import numpy as np
import slicer

MIP, AXIAL, ADC, CORONAL = "WBDWIMip", "WBDWIAxial", "WBDWIAdc", "WBDWICoronal"


def add_volume(name):
    return slicer.util.addVolumeFromArray(np.ones((4, 4, 4), np.int16), name=name)


def segment(name):
    """MRML's own voxels of a segment, on the ADC volume."""
    masks, adc = slicer.util.getNode("WBDWI masks"), slicer.util.getNode("WBDWI ADC")
    return slicer.util.arrayFromSegmentBinaryLabelmap(masks, name, adc) > 0


def segment_ml(name):
    return segment(name).sum() * np.prod(slicer.util.getNode("WBDWI ADC").GetSpacing()) / 1000


def shown_tdv_ml(user):
    return float(re.fullmatch(r"TDV (\S+) ml", user.sees("Results.tdv"))[1])


def saved(folder):
    return json.loads((folder / "results.json").read_bytes())


def middle_mm(lesion):
    """The position of the lesion's voxel that is nearest its centre."""
    points = lesion.grid.to_patient(lesion.positions.T)
    return points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]


def is_red(colour):
    return colour[0] > max(colour[1:]) + 50


def distance_from_slice_mm(user, view, position_mm):
    to_ras = slicer.util.arrayFromVTKMatrix(user.slice_logic(view).GetSliceNode().GetSliceToRAS())
    return abs((position_mm * (-1, -1, 1) - to_ras[:3, 3]) @ to_ras[:3, 2])
