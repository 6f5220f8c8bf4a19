"""What set-up will install on this computer, and from where."""

import platform
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.requirements import NETWORK_PACKAGES, requirements
from wbdwi_slicer.environment.installed import SLICER_PYTHON

WORKER_PYTHON = "3.15"
PREPARE_WHEELS = "Prepare it as docs/installing.md says, on a computer with the same system."


def _is_apple_silicon() -> bool:
    """Slicer is an Intel program there, so `platform.machine` says x86_64. The kernel's name tells the truth."""
    return platform.system() == "Darwin" and "ARM64" in platform.version()


@dataclass(frozen=True)
class Plan:
    home: Path
    wheels: Path | None = None  # with it, nothing is downloaded
    torch_backend: str = "auto"  # which of PyTorch's own builds; empty for the usual index's
    system: str = field(default_factory=platform.system)
    is_apple_silicon: bool = field(default_factory=_is_apple_silicon)
    has_nvidia_gpu: bool = field(default_factory=lambda: shutil.which("nvidia-smi") is not None)

    @property
    def has_torch(self) -> bool:
        return self.system != "Darwin" or self.is_apple_silicon

    @property
    def asks_pytorch(self) -> bool:
        """The usual index's torch has no CUDA on Windows, and has it on Linux whether or not there is a GPU."""
        return bool(self.torch_backend) and not self.wheels and self.system != "Darwin"

    def requirements(self) -> list[str]:
        return [line for name, line in requirements().items() if self.has_torch or name not in NETWORK_PACKAGES]

    def python_version(self) -> str:
        """A folder of wheels suits one version only."""
        if self.wheels is None:
            return WORKER_PYTHON
        tags = (re.search(r"-cp3(\d+)-", path.name) for path in self.wheels.glob("numpy-*.whl"))
        if not (minors := [int(tag[1]) for tag in tags if tag]):
            raise InputError("The folder of wheels is missing, or has no wheel of numpy.", PREPARE_WHEELS)
        return f"3.{max(minors)}"

    def python_request(self) -> str:
        """In uv's words."""
        return f"cpython-{self.python_version()}" + ("-macos-aarch64-none" if self.is_apple_silicon else "")

    def can_use_slicers_python(self) -> bool:
        return not self.is_apple_silicon and (self.wheels is None or self.python_version() == SLICER_PYTHON)

    def announcement(self) -> str:
        if self.wheels:
            source = f"They come from the wheels in {self.wheels}. Nothing is downloaded."
        else:
            source = (
                f"This downloads the installer uv (20 MB), Python {WORKER_PYTHON} unless it is here (35 MB), "
                f"the libraries for images and numbers (150 MB){self._torch_download()}.\n\n"
                "Without internet, cancel, and choose a folder of wheels under Settings."
            )
        lack = "" if self.has_torch else "\n\ntorch has no build for Intel Macs, so no model can run on this one."
        return (
            f"The analysis needs packages of its own, which go into {self.home}. Slicer's Python is not changed.\n\n"
            f"{source}{lack}\n\nYou can cancel at any time, and go on later."
        )

    def _torch_download(self) -> str:
        if not self.has_torch:
            return ""
        if self.system == "Darwin":
            return ", and torch for Apple silicon (about 100 MB)"
        has_cuda = self.system == "Linux"
        if self.asks_pytorch:
            has_cuda = self.has_nvidia_gpu if self.torch_backend == "auto" else self.torch_backend != "cpu"
        if has_cuda:
            return ", and torch with its GPU libraries (about 3 GB, and 6 GB on disk)"
        otherwise = ", or 3 GB if PyTorch's own server cannot be reached" if self.system == "Linux" else ""
        return f", and torch for the CPU (about 200 MB{otherwise})"
