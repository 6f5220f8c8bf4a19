"""Registration between two people, beside deform, ConvexAdam, ANTs and elastix. All images are simulated.

python Testing/benchmarks/registration.py ANATOMY FOLDER [--peers PYTHON] [--pairs N] [--dwi]

PYTHON has the packages that registration_peers.py names. All methods start with the pelvises aligned; wbdwi also runs
with the moving exam shifted and cut short. FOLDER keeps the peers' results: delete it to time them again.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

import wbdwi
import wbdwi.models.inference  # imports are not timed, as for the peers; but reading and writing are
from wbdwi.analysis.registration.transform import Transform
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volume, write_volume
from wbdwi.training.simulator.label_maps import choose_label_maps, read_body
from wbdwi.training.simulator.phantom import SUBSLICES, sample_phantom
from wbdwi.training.simulator.scanner import acquire_dixon, acquire_dwi, draw_scanner
from wbdwi.training.simulator.subject import draw_subject
from wbdwi.training.simulator.tissues import BONE, Tissue

PAIRS = (("mpum/a", "mpum/b"), ("s0328", "mpum/b"), ("s0327", "s0328"))
PEERS = ("deform", "ConvexAdam", "ANTs", "elastix")
ORGANS = (Tissue.LIVER, Tissue.SPLEEN, Tissue.KIDNEY, Tissue.LUNG, Tissue.HEART)
CONTRASTS = {"dixon": ("water", "fat"), "dwi": ("b50", "b900")}
SHIFT_MM, CUT_SLICES = np.array([40, -30, 350]), 15
BEYOND = 255


def simulate_pair(anatomy, names, folder):
    """The moving body is sampled around its own pelvis, and stored on the fixed body's grid."""
    grid = fixed_pelvis_mm = None
    for role, path in zip(("fixed", "moving"), choose_label_maps(anatomy, names).values(), strict=True):
        body, rng = read_body(path), np.random.default_rng(list(f"{names} {role}".encode()))
        subject, scanner = draw_subject(body, rng, variation=0.5), draw_scanner(rng)
        pelvis_mm = body.tissues.grid.to_patient(np.median(body.pelvis_indices, axis=0))
        if grid is None:
            slices = int(body.tissues.grid.size_mm[0] * subject.stretch[2] / 5) - 2
            grid, fixed_pelvis_mm = Grid.centred((slices, 128, 160), (5, 2.6, 2.6), body.centre_mm), pelvis_mm
        own = Grid.from_steps(grid.shape, grid.steps_mm, grid.origin_mm + pelvis_mm - fixed_pelvis_mm)
        phantom = sample_phantom(subject, own)
        images = acquire_dixon(phantom, scanner, rng)
        images |= {f"b{b:g}": each for b, each in acquire_dwi(phantom, scanner, (50, 900), rng).items()}
        tissues = phantom.tissue[::SUBSLICES].numpy().astype(np.uint8)
        scanned = np.flatnonzero(tissues.any(axis=(1, 2)))
        tissues[: scanned[0]] = tissues[scanned[-1] + 1 :] = BEYOND  # where that person's CT ended
        save(Volume(tissues, grid), folder / f"{role}_tissues.nrrd")
        kept = slice(scanned[0] + CUT_SLICES, scanned[-1] + 1)
        for kind, contrasts in CONTRASTS.items():
            for name in contrasts:
                save(Volume(images[name], grid), folder / kind / role / f"{name}.nrrd")
                cut = images[name][kept]
                moved = Grid.from_steps(cut.shape, grid.steps_mm, grid.to_patient((kept.start, 0, 0)) + SHIFT_MM)
                save(Volume(cut, moved), folder / kind / f"{role}-shifted" / f"{name}.nrrd")


def save(volume, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_volume(volume, path)


def scores(folder, field_path, shift_mm=(0, 0, 0)):
    fixed, moving = (read_volume(folder / f"{role}_tissues.nrrd") for role in ("fixed", "moving"))
    affine, displacement_mm = np.eye(4), torch.zeros(3, *fixed.grid.shape)
    affine[:3, 3] = np.negative(shift_mm)
    if field_path:
        displacement_mm = torch.tensor(sitk.GetArrayFromImage(sitk.ReadImage(field_path))).float().movedim(-1, 0)
    transform = Transform(fixed.grid, displacement_mm.contiguous(), affine)
    theirs = transform.pulled(moving, fixed.grid, nearest=True, fill=BEYOND).array.astype(np.uint8)
    # What the moving scan cannot show is judged from the start, so that no method gains by pushing anatomy out.
    shared = (moving.array != BEYOND) & (fixed.array != BEYOND)
    ours, theirs = fixed.array[shared], theirs[shared]

    def dice(tissues):
        first, second = np.isin(ours, tissues), np.isin(theirs, tissues)
        return 2 * (first & second).sum() / (first.sum() + second.sum())

    folded = np.mean(transform.volume_ratio(fixed.grid).array <= 0)
    organs = np.mean([dice(organ) for organ in ORGANS if organ in ours])
    return f"bone {dice(BONE):.3f}  organs {organs:.3f}  folded {folded:.3%}"


def timed(command):
    started = time.perf_counter()
    said = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    return said, time.perf_counter() - started


def main(anatomy, root, peers_python, pairs, kind):
    for number, names in enumerate(PAIRS[:pairs]):
        folder = root / f"pair-{number}"
        if not folder.exists():
            simulate_pair(anatomy, names, folder)
        fixed, moving, out = (folder / kind / name for name in ("fixed", "moving", "wbdwi"))
        print(f"{names[1]} onto {names[0]}, {kind}\n{'none':12}{'':26}{scores(folder, None)}", flush=True)
        for peer in PEERS if peers_python else ():
            field, times = folder / kind / f"{peer}.nrrd", folder / kind / f"{peer}.json"
            if not times.exists():
                script = Path(__file__).with_name("registration_peers.py")
                said, cold_s = timed([peers_python, script, peer, fixed, moving, field, *CONTRASTS[kind]])
                times.write_text(json.dumps([float(said.split()[-1]), cold_s]))
            print("{:12}{:6.1f} s, cold {:6.1f} s   ".format(peer, *json.loads(times.read_text())), end="")
            print(scores(folder, field), flush=True)
        for title, exam, shift_mm in (("wbdwi", moving, (0, 0, 0)), ("  unaligned", f"{moving}-shifted", SHIFT_MM)):
            shutil.rmtree(out, ignore_errors=True)
            _, cold_s = timed([sys.executable, "-m", "wbdwi", "register", fixed, exam, "--out", out])
            shutil.rmtree(out)
            started = time.perf_counter()
            wbdwi.register(fixed, exam, out)
            print(f"{title:12}{time.perf_counter() - started:6.1f} s, cold {cold_s:6.1f} s   ", end="")
            print(scores(folder, out / "displacement.nrrd", shift_mm), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anatomy", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--pairs", type=int, default=len(PAIRS))
    parser.add_argument("--dwi", action="store_true", help="from DWI alone")
    given = parser.parse_args()
    main(given.anatomy, given.folder, given.peers, given.pairs, "dwi" if given.dwi else "dixon")
