"""The command line's grammar. An option that is not given is absent, so defaults live in the workflows alone."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from wbdwi import EXAM_JOBS
from wbdwi.cli.atlas_parser import add_atlas_actions, add_atlas_options, add_register
from wbdwi.core.categories import ASSESSED_REGIONS
from wbdwi.core.version import VERSION
from wbdwi.training.simulator.protocol import Disease


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """A batch hands the options that are not its own to its job."""
    parser = build_parser()
    known, rest = parser.parse_known_args(arguments)
    if known.command != "batch":
        options = vars(parser.parse_args(arguments))
        if action := options.pop("action", None):
            options["command"] += f"-{action}"
        if options["command"] == "demo":
            options.setdefault("out", Path("wbdwi-demo" + "-lymphoma" * (options.get("disease") == "lymphoma")))
        return options
    of_job = vars(parser.parse_args([getattr(known, "job", EXAM_JOBS[0]), "EXAM", "--out", "CASE", *rest]))
    del of_job["exam"]
    return of_job | vars(known)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wbdwi",
        description="Skeleton, bone lesions, total diffusion volume (TDV) and ADC from whole-body diffusion MRI.",
        epilog="For research use only. Exit status: 0 done, 2 input refused, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=f"wbdwi {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)

    demo = command("demo", "simulate an exam, analyse it, and say where the report is")
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: wbdwi-demo, or wbdwi-demo-lymphoma")
    demo.add_argument("--disease", choices=("bone", "lymphoma"), help="lymphoma builds a simulated normal atlas too")

    inspect = command("inspect", "list an exam's stations, b-values and contrasts, and what is left out")
    _add_exam(inspect)
    _add_contrast(inspect)
    inspect.add_argument("--json", action="store_true", help="print JSON")

    _add_maps(command("maps", "compose the stations and compute ADC, S0 and computed DWI"))
    _add_analysis(command("analyze", "the main job: maps, skeleton, lesions, statistics and report"))
    _add_marrow(command("marrow", "marrow on Dixon images: mask, uncertainty, volume and fat fraction"))
    _add_audit(command("audit", "list where labels disagree with what the model is confident of; prints JSON"))
    add_register(command("register", "register one exam onto another, of the same or of another person"))
    add_atlas_actions(command("atlas", "build a normal or skeleton atlas; cohort statistics; soft labels for training"))
    stats = command("stats", "recompute statistics and report from a case's current masks")
    stats.add_argument("case", type=Path, metavar="CASE")
    export = command("export", "put a case's numbers, report and masks in a folder to hand on")
    export.add_argument("case", type=Path, metavar="CASE")
    export.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder, for report, tables and masks")
    export.add_argument("--dicom", type=Path, metavar="DIR", help="a new or empty folder, for images, maps, SEG and SR")
    export.add_argument("--signed-by", metavar="NAME", help="the reader who has checked the masks: verifies the SR")
    export.add_argument("--organization", metavar="NAME", help="the reader's; needed with --signed-by")
    _add_comparison(command("compare", "compare a patient's visits: TDV, ADC, lesions and regions"))
    _add_assessment(command("assess", "store the response category that a reader gives a region"))
    _add_batch(command("batch", "run a job on every exam under a folder, and tabulate the cohort"))
    command("doctor", "check the installation").add_argument("--json", action="store_true", help="print JSON")

    _add_simulation(command("simulate", "make an exam with known truth"))
    _add_training(command("train", "train a model on simulated exams, or fine-tune one on corrected cases"))
    _add_evaluation(command("evaluate", "score a model on simulated exams, probe points or cases; prints JSON"))
    _add_experiment(command("experiment", "plain against uncertainty-aware U-Net on noisy labels; prints JSON"))
    average = command("average-body", "compute a population-average body for the simulator")
    _add_anatomy(average, required=True)
    average.add_argument("--bodies", nargs="+", required=True, metavar="NAME", help="the first sets the extent")
    average.add_argument("--out", type=Path, required=True, metavar="NAME.body.nrrd")
    return parser


def _add_exam(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("exam", type=Path, metavar="EXAM", help="a folder or zip of DICOM, NIfTI, NRRD or MetaImage")
    parser.add_argument("--study", type=int, metavar="N", help="which one, where the folder holds several")
    parser.add_argument("--acquisition", type=int, metavar="N", help="as `inspect` numbers them (default: 1)")
    parser.add_argument("--b-values", type=float, nargs="+", metavar="B", help="in s/mm2, for images that state none")


def _add_contrast(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--contrast", metavar="NAME", help="water, fat, in or opp, where a file's name does not say")


def _add_kind(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kind", choices=("skeleton", "marrow", "lymphoma"), help="of model (default: skeleton)")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model folder (default: the bundled model)")


def _add_anatomy(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument("--anatomy", type=Path, required=required, metavar="DIR", help="a folder of label maps")


def _add_maps(parser: argparse.ArgumentParser) -> None:
    _add_exam(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="CASE", help="the case folder to write")
    parser.add_argument("--fit", choices=("unweighted", "weighted"), help="the log-linear fit (default: unweighted)")
    parser.add_argument("--computed-b", type=float, metavar="B", help="b-value of the computed DWI (default: 1400)")
    parser.add_argument(
        "--match-histograms", action="store_true", help="even out the joins in the pictures and the network's input"
    )
    parser.add_argument(
        "--no-distortion-correction",
        dest="correct_distortion",
        action="store_false",
        help="do not use a scan of reversed phase polarity",
    )


def _add_analysis(parser: argparse.ArgumentParser) -> None:
    _add_maps(parser)
    _add_model(parser)
    parser.add_argument("--lesion-threshold", type=float, metavar="X", help="higher finds less (default: 3)")
    parser.add_argument("--min-lesion-ml", type=float, metavar="ML", help="smallest lesion (default: 0.065)")
    add_atlas_options(parser)


def _add_marrow(parser: argparse.ArgumentParser) -> None:
    _add_exam(parser)
    _add_contrast(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="CASE", help="new, or the case of the exam's DWI")
    _add_model(parser)


def _add_audit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="an image in which every non-zero voxel counts")
    parser.add_argument("--mask", choices=("marrow", "skeleton"), help="what they label, if the case has both")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder, for a table and a label image")


def _add_experiment(parser: argparse.ArgumentParser) -> None:
    _add_anatomy(parser, required=True)
    parser.add_argument("--bodies", nargs="+", metavar="NAME", help="default: all with a pelvis and a lumbar spine")
    parser.add_argument("--folds", type=int, metavar="K", help="default: 5")
    parser.add_argument("--steps", type=int, metavar="N", help="for each network (default: 2000)")
    parser.add_argument("--seed", type=int, help="default: 0")


def _add_visits(parser: argparse.ArgumentParser, *, many: bool) -> None:
    parser.add_argument("baseline", type=Path, metavar="BASELINE_CASE")
    parser.add_argument("follow_up", type=Path, nargs="+" if many else None, metavar="FOLLOW_UP_CASE")
    parser.add_argument("--same-patient", action="store_true", help="although name, ID or birth date differ")


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    _add_visits(parser, many=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="new, or an earlier comparison's")
    limits = parser.add_argument_group("limits, in per cent, within which nothing counts as changed")
    limits.add_argument("--tdv-limit", type=float, metavar="PCT", help="default: 34 at 10 ml, 79 at 100 ml")
    limits.add_argument("--adc-limit", type=float, metavar="PCT", help="default: 9.8")
    limits.add_argument("--lesion-volume-limit", type=float, metavar="PCT", help="for regions too (default: 100)")
    limits.add_argument("--lesion-adc-limit", type=float, metavar="PCT", help="for regions too (default: 25)")
    parser.add_argument("--min-change-ml", type=float, metavar="ML", help="smallest change that counts (default: 2)")


def _add_assessment(parser: argparse.ArgumentParser) -> None:
    _add_visits(parser, many=False)
    parser.add_argument("--region", required=True, metavar="NAME", help=", ".join(ASSESSED_REGIONS))
    parser.add_argument("--category", type=int, required=True, metavar="RAC", help="1 to 5; 0 withdraws it")
    parser.add_argument("--secondary", type=int, metavar="RAC", help="of the region's second pattern")
    parser.add_argument("--reader", metavar="NAME")


def _add_batch(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any option of the job may follow, such as --lesion-threshold 4."
    parser.add_argument("root", type=Path, metavar="ROOT", help="a folder of DICOM studies, zips or image folders")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or a batch to resume")
    parser.add_argument("--job", choices=EXAM_JOBS, help=f"default: {EXAM_JOBS[0]}")
    parser.add_argument("--dicom", action="store_true", help="export each case as DICOM too")
    parser.add_argument("--retry", action="store_true", help="try the refused exams again, though they are unchanged")
    parser.add_argument("--workers", type=int, metavar="N", help="exams at a time (default: one a core, up to 4)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, such as tcp://HOST:8786")
    parser.add_argument("--timeout-minutes", type=float, metavar="MIN", help="for each exam (default: 60)")


def _add_simulation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets exam/ and truth/")
    parser.add_argument("--anatomy", type=Path, metavar="FILE", help="a label map (default: the average body)")
    parser.add_argument("--format", dest="file_format", choices=("dicom", "nifti"), help="default: dicom")
    parser.add_argument("--lesions", type=int, metavar="N", help="default: 12")
    parser.add_argument("--disease", choices=get_args(Disease), help="default: focal")
    parser.add_argument("--marrow", choices=("fatty", "bright"), help="default: by chance")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--site", type=int, metavar="N", help="exams of one site share a scanner")
    parser.add_argument("--volunteers", type=int, metavar="N", help="make healthy people, and a participants table")
    protocol = parser.add_argument_group("protocol")
    protocol.add_argument("--b-values", type=float, nargs="+", metavar="B", help="default: 50 600 900")
    protocol.add_argument("--stations", type=int, metavar="N", help="default: as many as cover the body")
    protocol.add_argument("--slices", type=int, metavar="N", help="in each station (default: 44)")
    protocol.add_argument("--overlap", type=int, metavar="N", help="slices that neighbours share (default: 4)")
    protocol.add_argument("--rows", type=int, metavar="N", help="default: 208")
    protocol.add_argument("--columns", type=int, metavar="N", help="default: 256")
    protocol.add_argument("--pixel-mm", type=float, metavar="MM", help="default: 1.68")
    protocol.add_argument("--slice-mm", type=float, metavar="MM", help="default: 5")
    protocol.add_argument("--dixon", action="store_true", help="add water, fat, in-phase and opposed-phase images")


def _add_cases(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", type=Path, nargs="+", metavar="DIR", help="corrected cases, or folders of them")
    parser.add_argument(
        "--inputs", nargs="+", metavar="NAME", help="of a new lymphoma model: high_b, vcdwi, water_fraction, t, t_vcdwi"
    )


def _add_training(parser: argparse.ArgumentParser) -> None:
    _add_kind(parser)
    _add_anatomy(parser, required=False)
    _add_cases(parser)
    _add_model(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the model folder; training resumes there"
    )
    parser.add_argument("--hold-out", nargs="+", metavar="NAME", help="bodies to keep for scoring")
    parser.add_argument(
        "--preset",
        choices=("default", "gpu", "paper"),
        help="train a new network: `gpu` in large batches, `paper` as published",
    )
    parser.add_argument("--steps", type=int, metavar="N", help="default: 40000, or 1000 to fine-tune")
    parser.add_argument("--seed", type=int, help="default: 0")


def _add_evaluation(parser: argparse.ArgumentParser) -> None:
    _add_kind(parser)
    _add_model(parser)
    _add_anatomy(parser, required=False)
    parser.add_argument("--bodies", nargs="+", metavar="NAME", help="bodies that the model has not seen")
    parser.add_argument("--exams-per-body", type=int, metavar="N", help="default: 8")
    parser.add_argument("--probes", nargs=2, action="append", metavar=("EXAM", "CSV"), help="may be repeated")
    parser.add_argument("--scans", type=Path, nargs="+", metavar="FILE", help="for marrow: X_water, beside X_labels")
    _add_cases(parser)
    parser.add_argument("--against", type=Path, metavar="DIR", help="a second model, to compare by Wilcoxon's test")
    parser.add_argument("--folds", type=int, metavar="K", help="cross-validate fine-tuning on the cases")
    parser.add_argument(
        "--preset", choices=("default", "gpu", "paper"), help="train a new network in each fold instead"
    )
    parser.add_argument("--steps", type=int, metavar="N", help="of fine-tuning in each fold (default: 1000)")
    parser.add_argument("--update-card", action="store_true", help="write the scores into the model's card")
    parser.add_argument("--seed", type=int, help="default: 1000")
