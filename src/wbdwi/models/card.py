"""A model is a folder: `weights.safetensors`, and `card.json` to say what the weights are."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.regions import REGIONS
from wbdwi.models.inputs import INPUTS, INPUTS_WITH_DIXON

FORMAT = 3
BONES_OUTPUT = "bones"  # the last output of the anatomy network, and of no other
CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
BUNDLED_MODELS = Path(__file__).parent / "bundled"  # a folder for each kind
BUNDLED_SKELETON_MODEL = BUNDLED_MODELS / "skeleton"
BUNDLED_LYMPHOMA_MODEL = BUNDLED_MODELS / "lymphoma"
BUNDLED_MARROW_MODEL = BUNDLED_MODELS / "marrow"


@dataclass(frozen=True)
class Architecture:
    outputs: tuple[str, ...]  # each is a sigmoid of its own, but the bone regions compete, as do the names of bones
    channels: tuple[int, ...] = (16, 32, 64, 128, 256)
    dropout: float = 0.0
    spacing_mm: tuple[float, ...] = (5.0, 2.5, 2.5)  # head to foot, front to back, left to right
    head_channels: int = 0  # 0 for no head, as in format 1
    # Checkpoints are named for the repr, which these therefore stay out of.
    kind: str = field(default="skeleton", repr=False)  # what the model finds, and so which network it is
    inputs: tuple[str, ...] = field(default=INPUTS, repr=False)
    uncertainty: str = field(default="none", repr=False)  # or "entropy" or "paper": see `uncertainty.py`

    def __post_init__(self) -> None:
        widths = (*self.channels, self.head_channels or 1)
        is_valid = 2 <= len(self.channels) <= 8 and all(type(each) is int and 0 < each <= 4096 for each in widths)
        is_valid &= len(self.spacing_mm) == 3 and all(0.2 <= each <= 50 for each in self.spacing_mm)
        is_valid &= not self.names_bones or (len(self.channels) >= 5 and self.head_channels > 0)
        if not (
            is_valid and 0 <= self.dropout < 1 and all(isinstance(name, str) for name in (*self.outputs, *self.inputs))
        ):
            raise ValueError("no network has this architecture")

    @property
    def names_bones(self) -> bool:
        return self.outputs[-1:] == (BONES_OUTPUT,)

    @property
    def structures(self) -> tuple[str, ...]:
        """The outputs that have a probability of their own. They come first."""
        return tuple(name for name in self.outputs if name not in (*REGIONS, BONES_OUTPUT))

    @property
    def size_multiple(self) -> int:
        return 2 ** (len(self.channels) - 1)


@dataclass(frozen=True)
class ModelCard:
    name: str
    architecture: Architecture
    trained_on: str
    bodies: tuple[str, ...]
    recipe: dict[str, Any]
    licence: str = "Not stated"
    scores: dict[str, Any] = field(default_factory=dict)
    exams: tuple[str, ...] = ()  # the fingerprints of the cases that it learned from


def write_card(card: ModelCard, folder: Path) -> None:
    fields = asdict(card)
    fields = {"format": FORMAT, "inputs": fields["architecture"].pop("inputs"), **fields}
    text = json.dumps(fields, indent=2, ensure_ascii=False)
    with replacing(folder / CARD_FILE) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_card(folder: Path, kind: str | None = "skeleton") -> ModelCard:
    """The card of a model of that kind, or of any kind for None."""
    remedy = "Give a folder that `wbdwi train` wrote, or leave the model out to use the bundled one."
    try:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"The model has format {fields['format']}, newer than {FORMAT}.", "Upgrade wbdwi.")
        shape = fields["architecture"]
        card = ModelCard(
            name=fields["name"],
            architecture=Architecture(
                tuple(shape["outputs"]),
                tuple(shape["channels"]),
                shape["dropout"],
                tuple(shape["spacing_mm"]),
                shape.get("head_channels", 0),
                shape.get("kind", "skeleton"),
                tuple(fields["inputs"]),
                shape.get("uncertainty", "none"),
            ),
            trained_on=fields["trained_on"],
            bodies=tuple(fields["bodies"]),
            recipe=fields["recipe"],
            licence=fields["licence"],
            scores=fields["scores"],
            exams=tuple(fields.get("exams", ())),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The model folder has no valid {CARD_FILE}.", remedy) from error
    found = card.architecture
    if kind not in (None, found.kind):
        raise InputError(f"This is a {found.kind} model, and a {kind} model is needed.", remedy)
    if found.kind == "skeleton" and not (found.inputs in (INPUTS, INPUTS_WITH_DIXON) and "skeleton" in found.outputs):
        raise InputError("The model does not find the skeleton from ADC and S0.", remedy)
    if not (folder / WEIGHTS_FILE).is_file():
        raise InputError(f"The model folder has no {WEIGHTS_FILE}.", remedy)
    return card


def weights_digest(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
