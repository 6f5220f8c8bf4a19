"""Setting up the worker's environment. An earlier one stays in use until the new one has passed its check."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Generator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from wbdwi.core.atomic import staging_in
from wbdwi.core.errors import InputError
from wbdwi.core.requirements import NETWORK_PACKAGES, requirements
from wbdwi.workflows.doctor import MODEL_CHECK
from wbdwi_slicer.environment.installed import SLICER_PYTHON, Environment
from wbdwi_slicer.environment.output import downloaded_mb, failure_in
from wbdwi_slicer.environment.plan import Plan
from wbdwi_slicer.environment.program import Program

type Steps[Outcome] = Generator[None, None, Outcome]
"""Work that yields whenever it has to wait for a program."""

_DOWNLOAD_SHARE = 0.75  # of the progress bar


class SetUp:
    """A task that is polled, like a worker. `outside` are the variables from before Slicer added its own."""

    poll_ms = 100

    def __init__(self, plan: Plan, outside: Mapping[str, str]) -> None:
        self.progress = (0.0, "Setting up")
        self._plan, self._outside = plan, outside
        self._downloads = plan.home / "unfinished-set-up"  # kept until it succeeds, so that the next try goes on
        self._notes: list[str] = []
        self._error: Exception | None = None
        self._steps = self._set_up()

    def is_done(self) -> bool:
        try:
            return next(self._steps, True) or False
        except Exception as error:
            self._error = error
            return True

    def outcome(self) -> str:
        """What to tell the user."""
        if self._error:
            raise self._error
        return " ".join(["Set-up is complete.", *self._notes])

    def stop(self) -> None:
        self._steps.close()

    def _set_up(self) -> Steps[None]:
        home, version = self._plan.home, self._plan.python_version()
        try:
            self._downloads.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"The folder {home} cannot be made ({error.strerror})."
            raise InputError(cause, "Check its permissions, or name another in $WBDWI_ENVIRONMENT.") from error
        with staging_in(home) as staging:
            yield from self._install_uv()
            python = yield from self._provide_python()
            packages = f"packages-{secrets.token_hex(3)}"
            made = Environment(python, version if python else SLICER_PYTHON, packages, list(requirements().values()))
            yield from self._install_packages(python, staging / packages)
            yield from self._check(made, staging)
            made.write(staging)
            outdated = [self._downloads, *home.glob("packages-" + "[0-9a-f]" * 6)]
        for folder in outdated:
            shutil.rmtree(folder, ignore_errors=True)

    def _install_uv(self) -> Steps[None]:
        self.progress = (0.02, "Setting up the installer")
        pip = [sys.executable, "-m", "pip", "install", "--upgrade", "--only-binary", ":all:", "--retries", "2"]
        self._require((yield from self._run([*pip, *self._source(), "--target", "uv", "uv"], os.environ)))

    def _provide_python(self) -> Steps[str | None]:
        """None for Slicer's own, which serves where no newer one can be had."""
        plan, version = self._plan, self._plan.python_version()
        if plan.wheels and plan.can_use_slicers_python():
            return None
        self.progress = (0.05, f"Setting up Python {version}")
        find = ("python", "find", "--system", "--resolve-links", plan.python_request())
        program = yield from self._uv(*find)
        if program.status() and not plan.wheels:
            program = yield from self._uv("python", "install", "--no-bin", "--no-registry", plan.python_request())
            if not program.status():
                program = yield from self._uv(*find)
        if not program.status():
            return program.answer()
        if plan.can_use_slicers_python():
            self._notes.append(f"Python {version} could not be downloaded, so Slicer's {SLICER_PYTHON} runs the jobs.")
            return None
        if plan.wheels:
            cause = f"The wheels are for Python {version}, and this computer has none that can run them."
            raise InputError(cause, f"Install Python {version}, and try again.")
        raise failure_in(program.remarks(), from_wheels=False)

    def _install_packages(self, python: str | None, folder: Path) -> Steps[None]:
        self.progress = (0.1, "Setting up the packages")
        # uv splits some of its options at spaces, so the file is named from the folder in which it runs.
        (self._downloads / "excludes.txt").write_bytes((files("wbdwi") / "excludes.txt").read_bytes())
        install = ["pip", "install", "--python", python or sys.executable, "--target", str(folder), *self._source()]
        install += ["--only-binary", ":all:", "--excludes", "excludes.txt", *self._plan.requirements()]
        if self._plan.asks_pytorch:
            backend = ["--torch-backend", self._plan.torch_backend]
            if (yield from self._uv(*install, *backend, "--dry-run", for_slicer=not python)).status():
                self._notes.append("PyTorch's own server could not provide torch, so it is the usual index's.")
            else:
                install += backend
        self._require((yield from self._uv(*install, for_slicer=not python, shows_downloads=True)))

    def _check(self, made: Environment, staging: Path) -> Steps[None]:
        self.progress = (0.9, "Setting up: checking the packages")
        doctor = made.process(staging, self._outside, "wbdwi", "doctor", "--json")
        program = yield from self._run(doctor["args"], doctor["env"])
        try:
            checks = json.loads(program.answer())["checks"]
        except ValueError as error:
            cause = f"The packages were installed, but their check ended with status {program.status()}."
            raise InputError(cause, f"Please report it. {program.remarks()[-600:]}") from error
        for check in checks:
            if not self._plan.has_torch and check["name"] in (*NETWORK_PACKAGES, MODEL_CHECK):
                continue
            if not check["ok"]:
                cause = f"The packages were installed, but {check['name']} does not work. {check['cause']}"
                raise InputError(cause, "Try again, or choose a Python of your own under Settings.")
            if check["name"] == MODEL_CHECK:
                self._notes.insert(0, f"The model {check['detail'].rstrip('.')}.")

    def _source(self) -> list[str]:
        return ["--no-index", "--find-links", self._plan.wheels.resolve().as_uri()] if self._plan.wheels else []

    def _require(self, program: Program) -> None:
        if program.status():
            raise failure_in(program.remarks(), from_wheels=self._plan.wheels is not None)

    def _uv(self, *arguments: str, for_slicer: bool = False, shows_downloads: bool = False) -> Steps[Program]:
        defaults = {
            "UV_CACHE_DIR": str(self._downloads / "cache"),
            "UV_SYSTEM_CERTS": "1",  # a hospital's proxy has a certificate of its own
            "UV_HTTP_TIMEOUT": "180",
        }
        fixed = {"UV_PYTHON_INSTALL_DIR": str(self._plan.home / "python"), "NO_COLOR": "1"}
        variables = defaults | dict(os.environ if for_slicer else self._outside) | fixed
        return self._run([self._downloads / "uv" / "bin" / "uv", *arguments], variables, shows_downloads)

    def _run(
        self, arguments: Sequence[str | Path], variables: Mapping[str, str], shows_downloads: bool = False
    ) -> Steps[Program]:
        program = Program(self._downloads, arguments, variables)
        try:
            while program.status() is None:
                if shows_downloads:
                    self._show_downloads(*downloaded_mb(program.remarks()))
                yield
        finally:
            program.stop()
        return program

    def _show_downloads(self, done_mb: float, total_mb: float) -> None:
        if total_mb:
            share = max(self.progress[0], 0.1 + _DOWNLOAD_SHARE * done_mb / total_mb)
            self.progress = (share, f"Setting up: {done_mb:,.0f} of {total_mb:,.0f} MB downloaded")
