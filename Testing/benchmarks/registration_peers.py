"""One peer's registration, for registration.py. It needs: pip install pydeform convexAdam antspyx itk-elastix

python registration_peers.py PEER FIXED_FOLDER MOVING_FOLDER OUT.nrrd NAME [NAME]

Writes the displacement field in ITK's convention, and prints the seconds taken without imports and files.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def deform(fixed, moving):
    import pydeform.sitk_api

    slot = {"resampler": "gaussian", "normalize": True, "cost_function": "ssd"}
    settings = {
        "pyramid_levels": 5,
        "pyramid_stop_level": 1,
        "regularization_weight": 0.1,
        "step_size": 1.3,
        "block_size": [12, 12, 12],
        "block_energy_epsilon": 1e-3,
        "image_slots": [slot] * len(fixed),
    }
    started = time.perf_counter()
    return sitk.GetArrayFromImage(pydeform.sitk_api.register(fixed, moving, settings=settings)), started


def convexadam(fixed, moving):
    import torch
    from convexAdam.convex_adam_MIND import convex_adam_pt

    images = [torch.from_numpy(sitk.GetArrayFromImage(each[0])) for each in (fixed, moving)]
    started = time.perf_counter()
    voxels = convex_adam_pt(*images, dtype=torch.float32, device=torch.device("cpu"))
    return voxels[..., ::-1] * fixed[0].GetSpacing(), started


def ants(fixed, moving):
    import ants

    def converted(image):
        return ants.from_numpy(sitk.GetArrayFromImage(image).T, image.GetOrigin(), image.GetSpacing())

    first, second = ([converted(image) for image in each] for each in (fixed, moving))
    extras = [("mattes", one, other, 1, 32) for one, other in zip(first[1:], second[1:], strict=True)]
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        found = ants.registration(first[0], second[0], "SyN", multivariate_extras=extras, outprefix=f"{folder}/")
        path = ants.apply_transforms(first[0], second[0], found["fwdtransforms"], compose=f"{folder}/")
        return sitk.GetArrayFromImage(sitk.ReadImage(path)), started


def elastix(fixed, moving):
    import itk

    def converted(image):
        result = itk.image_from_array(sitk.GetArrayFromImage(image))
        result.SetOrigin(image.GetOrigin())
        result.SetSpacing(image.GetSpacing())
        return result

    first, second = ([converted(image) for image in each] for each in (fixed, moving))
    parameters = itk.ParameterObject.New()
    for each in (parameters.GetDefaultParameterMap("affine"), parameters.GetDefaultParameterMap("bspline", 4, 16.0)):
        each = dict(each) | {"WriteResultImage": ["false"], "Registration": ["MultiMetricMultiResolutionRegistration"]}
        count = len(first) + 1  # elastix wants an image for the penalty too
        each["Metric"] = [*each["Metric"][:1] * len(first), "TransformBendingEnergyPenalty"]
        each |= {f"Metric{number}Weight": ["1"] for number in range(count)}
        for key in ("FixedImagePyramid", "MovingImagePyramid", "Interpolator", "ImageSampler"):
            each[key] = list(each[key]) * count
        parameters.AddParameterMap(each)
    method = itk.ElastixRegistrationMethod.New(first[0], second[0], parameter_object=parameters)
    for one, other in zip(*([*each[1:], each[0]] * (len(each) > 1) for each in (first, second)), strict=True):
        method.AddFixedImage(one)
        method.AddMovingImage(other)
    transformix = itk.TransformixFilter[type(second[0])].New(moving_image=second[0], compute_deformation_field=True)
    started = time.perf_counter()
    method.Update()
    with tempfile.TemporaryDirectory() as folder:
        transformix.SetTransformParameterObject(method.GetTransformParameterObject())
        transformix.SetOutputDirectory(folder)
        transformix.Update()
        return itk.array_from_image(transformix.GetOutputDeformationField()), started


PEERS = {"deform": deform, "ConvexAdam": convexadam, "ANTs": ants, "elastix": elastix}

if __name__ == "__main__":
    peer, *folders, out = sys.argv[1:5]
    fixed, moving = (
        [sitk.ReadImage(Path(folder, f"{name}.nrrd"), sitk.sitkFloat32) for name in sys.argv[5:]] for folder in folders
    )
    displacement_mm, started = PEERS[peer](fixed, moving)
    print(time.perf_counter() - started)
    field = sitk.GetImageFromArray(np.asarray(displacement_mm, np.float32), isVector=True)
    field.CopyInformation(fixed[0])
    sitk.WriteImage(field, out)
