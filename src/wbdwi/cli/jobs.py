"""From a command's name and plain options to its function."""

import atexit
import gc
from dataclasses import fields
from typing import Any

import wbdwi
from wbdwi.core.failures import is_out_of_memory
from wbdwi.core.progress import Progress


def spare_garbage_collection() -> None:
    """For a process that runs one job. Searching torch's modules for garbage, as they load and at exit, takes 0.5 s."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def call(command: str, options: dict[str, Any], progress: Progress) -> Any:
    options = dict(options)
    if command == "simulate":
        given = [field.name for field in fields(wbdwi.Protocol) if field.name in options]
        options["protocol"] = wbdwi.Protocol(**{name: options.pop(name) for name in given})
    try:
        return getattr(wbdwi, command.replace("-", "_"))(**options, progress=progress)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        raise
