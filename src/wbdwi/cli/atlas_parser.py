"""The command line's grammar for registration and atlases."""

import argparse
from pathlib import Path

from wbdwi.core.strata import SEXES


def add_register(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", type=Path, metavar="FIXED_EXAM", help="with DWI, or Dixon water and fat, or both")
    parser.add_argument("moving", type=Path, metavar="MOVING_EXAM")
    _add_out(parser)


def add_atlas_options(parser: argparse.ArgumentParser) -> None:
    """Those of `analyze`."""
    parser.add_argument("--disease", choices=("bone", "lymphoma"), help="default: bone")
    parser.add_argument("--skeleton", choices=("net", "atlas"), help="default: net")
    _add_skeleton_atlas(parser)
    normal = parser.add_argument_group("t-map")
    normal.add_argument("--atlas", type=Path, metavar="DIR", help="a normal atlas")
    normal.add_argument("--sex", choices=SEXES, help="default: from the DICOM")
    normal.add_argument("--bmi", type=float, help="default: from the DICOM's height and weight")
    normal.add_argument("--t-image", choices=("vcdwi", "high_b"), help="what is tested (default: vcdwi)")


def add_atlas_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)

    table = "a CSV with exam, sex, age, and bmi or height and weight"
    build = action("build", "a normal atlas from healthy volunteers, or a skeleton atlas from outlined cases")
    build.add_argument("participants", type=Path, nargs="?", default=None, metavar="PARTICIPANTS", help=table)
    build.add_argument("--cases", type=Path, nargs="+", metavar="DIR", help="cases with an outlined skeleton")
    _add_out(build)
    build.add_argument("--fit", choices=("unweighted", "weighted"), help="the log-linear fit (default: unweighted)")
    build.add_argument(
        "--no-distortion-correction",
        dest="correct_distortion",
        action="store_false",
        help="do not use scans of reversed phase polarity",
    )

    stats = action("stats", "normal tissue ADC, its repeatability, and the effects of sex, age and scanner")
    stats.add_argument("participants", type=Path, metavar="PARTICIPANTS", help=table)
    stats.add_argument("--atlas", type=Path, required=True, metavar="DIR", help="a normal atlas")
    stats.add_argument("--vois", type=Path, metavar="FILE", help="a .seg.nrrd (default: those saved in the atlas)")
    stats.add_argument("--stratum", metavar="NAME", help="that the VOIs were drawn on")
    _add_out(stats)

    labels = action("weak-labels", "soft skeleton labels, for `wbdwi train --cases`")
    labels.add_argument("sources", type=Path, nargs="+", metavar="CASE", help="or folders of cases; with --out, exams")
    labels.add_argument("--out", type=Path, metavar="DIR", help="gets a case for each exam")
    _add_skeleton_atlas(labels)


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def _add_skeleton_atlas(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skeleton-atlas", type=Path, metavar="DIR", help="default: the bundled template")
