"""What the commands print for people. Units are plain ASCII, which any console can show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wbdwi.workflows.results import Results


def exam(description: dict[str, Any]) -> str:
    b_values, sources = (", ".join(map(str, description[key])) for key in ("b_values", "b_value_sources"))
    lines = [
        f"b-values:  {b_values} s/mm2 (source: {sources})" if b_values else "b-values:  none",
        f"Contrasts: {', '.join(description['contrasts'])}",
        f"Stations:  {description['stations']}, from the feet up",
    ]
    for number, grid in enumerate(description["station_grids"], start=1):
        size, spacing = ("x".join(f"{value:.4g}" for value in grid[key]) for key in ("size", "spacing_mm"))
        lines.append(f"  {number}: {size} voxels of {spacing} mm, centred at S = {grid['centre_mm'][2]:.0f} mm")
    if len(offers := description["acquisitions"]) > 1:
        lines += ["Acquisitions:", *(f"  {o['number']}: {o['label']}{' (used)' * o['chosen']}" for o in offers)]
    for title, key in (("Used:", "used"), ("Left out:", "left_out")):
        if description[key]:
            lines += [title, *(f"  {_printable(each['name'])}: {each['detail']}" for each in description[key])]
    lines += [f"Warning ({each['code']}): {each['message']}" for each in description["warnings"]]
    return "\n".join(lines)


def results(found: Results) -> str:
    lines, origin = [], {name: _origin(found.content.get(name, {})) for name in ("skeleton", "lesions", "marrow")}
    if found.skeleton_ml is not None:
        lines.append(f"Skeleton:   {found.skeleton_ml:.0f} ml {origin['skeleton']}")
    if found.tdv_ml is not None:
        lines += _disease(found)
    elif "lesions" in found.content:
        lines.append("TDV:        not measured")
    if found.adc_median_um2_s is not None:
        lines.append(f"Median ADC: {found.adc_median_um2_s:.0f} um2/s {origin['lesions']}")
    for title, key in (("Nodes:", "nodes"), ("Viscera:", "viscera")):
        if (each := found.content.get(key)) and each["count"]:
            lines.append(f"{title:12}{each['volume_ml']:.1f} ml in {_counted(each['count'], 'finding')}, not in TDV")
    if candidates := found.content.get("candidates"):
        lines.append(f"To check:   {_counted(len(candidates), 'finding')} not in TDV, listed in the report")
    if "clusters" in (t_map := found.content.get("t_map", {})):
        lines.append("t-map:      {clusters} clusters, {cluster_ml:.1f} ml, at p < {p_threshold}".format(**t_map))
    if found.marrow_ml is not None:
        fraction = found.marrow_fat_fraction
        fat = "" if fraction is None else f", median fat fraction {100 * fraction:.0f} %"
        lines.append(f"Marrow:     {found.marrow_ml:.0f} ml{fat} {origin['marrow']}")
    elif "marrow" in found.content:
        lines.append("Marrow:     not measured")
    kind = "Simulated exam. " if found.content["simulated"] else ""
    return "\n".join([*lines, f"Report:     {found.report}", f"{kind}For research use only."])


def _disease(found: Results) -> list[str]:
    figures, count = found.content["lesions"], len(found.lesions)
    tdv = f"TDV:        {found.tdv_ml:.1f} ml"
    if not figures["diffuse_ml"]:
        tdv += f" in {_counted(count, 'lesion')}"
    elif count:
        tdv += f": {figures['diffuse_ml']:.1f} ml diffuse, {figures['focal_ml']:.1f} ml in {_counted(count, 'lesion')}"
    else:
        tdv += ", all diffuse"
    tdv += f" {_origin(figures)}"
    return [tdv, f"Pattern:    {found.pattern}"] if found.pattern else [tdv]


def _origin(figures: dict[str, Any]) -> str:
    return "(corrected mask)" if figures.get("mask") == "edited" else "(automatic mask)"


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


def learning(scores: dict[str, Any]) -> str:
    """From the scores on the cases that training left out."""
    against, patients = scores["against"], scores["patients"]
    verdict = {
        "better": "The new model is better than the old",
        "worse": "The new model is worse than the old",
        "mixed": "The new model is better in one mask and worse in the other",
        "same": "The new model is no better than the old",
    }[against["verdict"]]
    lines = [f"{verdict}, on {patients} patient{'s' * (patients != 1)} left out of training."]
    for title, key in (("Skeleton", "skeleton_dice"), ("Lesion", "lesion_dice")):
        if each := against.get(key):
            lines.append(
                f"{title} Dice: {each['other']:.3f} before, {each['model']:.3f} now (p = {each['wilcoxon_p']:.2g})"
            )
    return "\n".join(lines + ["With under six patients left out, chance cannot be ruled out."] * (patients < 6))


def comparison(found: dict[str, Any]) -> str:
    lines = [f"Suggestion: {found['suggestion']} (for research use only)", *(f"  {each}" for each in found["reasons"])]
    lines += [f"To check:   {each}" for each in found["to_check"]]
    if overall := found["overall"]:
        lines.append(
            "TDV:        {baseline_ml:.1f} to {follow_up_ml:.1f} ml, where both visits reach".format(**overall)
        )
        lines.append(f"Lesions:    baseline {_origin(found['visits'][0])}, follow-up {_origin(found['visits'][-1])}")
        if overall["carried_adc_percent"] is not None:
            adc = "{baseline_adc_um2_s:.0f} to {carried_adc_um2_s:.0f}".format(**overall)
            lines.append(f"Median ADC: {adc} um2/s, in the baseline's mask")
    return "\n".join(map(_printable, lines))


def registration(quality: dict[str, Any]) -> str:
    return (
        "Dice inside the subcutaneous fat {inner_dice:.2f}; agreement of tissues {agreement:.2f}; "
        "folded voxels {folded_share:.3%}; there and back {inverse_error_mm:.2f} mm"
    ).format(**quality)


def atlas(found: dict[str, Any]) -> str:
    """Of any of the atlas jobs."""
    if found.get("kind") == "normal":
        lines = [f"{part['name']}: {len(part['volunteers'])} volunteers" for part in found["parts"]]
    elif "parts" in found:
        lines = [f"Skeletons: {len(found['parts'])}"]
    else:
        lines = [f"Cases labelled: {found['labelled']}" if "labelled" in found else f"Exams measured: {found['exams']}"]
    for each in found.get("left_out", ()):
        which = f"line {each['line']}" if "line" in each else f"exam {each['exam']}"
        lines.append(_printable(f"Left out, {which}: {each['reason']}"))
    return "\n".join(lines + ["No VOIs have been drawn, so there are no tables."] * (found.get("has_vois") is False))


def assessments(found: dict[str, Any]) -> str:
    lines = [f"{region}: RAC {each['category']}" for region, each in found.items()]
    return "\n".join([*lines, "Stored with the follow-up's case. Run `wbdwi compare` again to put it in the report."])


def cohort(found: dict[str, Any]) -> str:
    failures = found["failures"]
    lines = [f"Failed:  {name}: {_printable(message)}" for name, message in failures.items()]
    lines.append(f"Exams:   {found['exams'] - len(failures)} done, {len(failures)} failed; {found['run']} were run now")
    return "\n".join([*lines, f"Table:   {found['table']}", f"Index:   {found['index']}", "For research use only."])


def diagnosis(found: dict[str, Any]) -> str:
    lines = [f"wbdwi {found['version']} on Python {found['python']}, {found['system']}"]
    lines += [f"{'ok' if each['ok'] else 'FAILED':7}{each['name']}: {each['detail']}" for each in found["checks"]]
    return "\n".join([*lines, "The installation works." if found["ok"] else "The installation needs mending."])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
