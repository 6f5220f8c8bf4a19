"""The packages that the product needs. pip, `wbdwi doctor` and the Slicer extension all read the one list."""

import re
from importlib.resources import files

NETWORK_PACKAGES = ("safetensors", "torch")
"""Only the jobs that run or train a network need these."""


def requirements() -> dict[str, str]:
    """Each requirement by its package's name."""
    lines = (files("wbdwi") / "requirements.txt").read_text(encoding="utf-8").split()
    return {re.split("[<>=!]", line)[0]: line for line in lines}
