"""`train`: a skeleton model from label maps, through the simulator."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.models.card import CARD_FILE, ModelCard
from wbdwi.models.network import save_model
from wbdwi.training.loop import train_network
from wbdwi.training.recipes import DEFAULT_STEPS, RECIPES
from wbdwi.training.simulator.label_maps import choose_label_maps, find_label_maps, read_body


def train(
    anatomy: str | PathLike[str],
    out: str | PathLike[str],
    *,
    hold_out: Sequence[str] = (),
    preset: str = "default",
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    progress: Progress = silent,
) -> ModelCard:
    """Write a model to `out`. Run again with the same bodies, preset and seed, it goes on from its checkpoint."""
    if preset not in RECIPES or steps < 1 or seed < 0:
        raise InputError("The training settings are not valid.", f"Give a preset ({', '.join(RECIPES)}) and steps > 0.")
    held_out = choose_label_maps(Path(anatomy), hold_out)
    paths = {name: path for name, path in find_label_maps(Path(anatomy)).items() if name not in held_out}
    if not paths:
        raise InputError("Every body is held out.", "Leave at least one to train on.")
    folder = Path(out)
    run = hashlib.sha256(repr((sorted(paths), preset, seed)).encode()).hexdigest()[:8]
    checkpoint = folder / f"checkpoint-{run}.pt"
    if (folder / CARD_FILE).exists() and not checkpoint.exists():
        raise InputError("The output folder holds another model.", "Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)

    bodies = []
    for number, path in enumerate(paths.values()):
        progress(0.02 * number / len(paths), "Preparing bodies")
        bodies.append(read_body(path))
    recipe = RECIPES[preset]
    network, steps_done = train_network(bodies, recipe, steps, seed, checkpoint, within(progress, 0.02, 1))
    card = describe_model(folder.resolve().name, list(paths), preset, steps_done, seed)
    save_model(network, card, folder)
    return card


def describe_model(name: str, bodies: Sequence[str], preset: str, steps: int, seed: int) -> ModelCard:
    recipe = RECIPES[preset]
    settings = {key: value for key, value in asdict(recipe).items() if key != "architecture"}
    return ModelCard(
        name=name,
        architecture=recipe.architecture,
        trained_on=f"Trained only on DWI simulated from the anatomy of {len(bodies)} people, and on no real DWI.",
        bodies=tuple(bodies),
        recipe={"preset": preset, "steps": steps, "seed": seed, **settings},
    )
