"""Tiny wheels under the names of the real ones, and an index of them on this computer."""

import json
import os
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.processes import WORKER_PYTHON
from wbdwi.core.requirements import requirements

_ASK = """
import json, os, sys, sysconfig, uv
paths = os.path.realpath(sys.executable), sysconfig.get_path("purelib"), uv.find_uv_bin()
print(json.dumps([sys.version_info[1], *paths]))
"""


@cache
def _of_worker_python():
    return json.loads(subprocess.run([WORKER_PYTHON, "-c", _ASK], capture_output=True, check=True).stdout)


def write_wheel(folder, name, files=None, tag="py3-none-any", requires=()):
    info = f"{name}-9999.0.0.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = (files or {}) | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 9999.0.0\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-9999.0.0-{tag}.whl", "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, content)


def write_wheels(folder):
    """They hold no code. One of them points to the packages of the tests' own worker, so jobs do run."""
    minor, _, packages, uv = _of_worker_python()
    folder.mkdir()
    for name in requirements().keys() - {"numpy", "highdicom"}:
        write_wheel(folder, name.lower())
    write_wheel(folder, "highdicom", requires=["pyjpegls"])
    write_wheel(folder, "numpy", {"real.pth": packages}, tag=f"cp3{minor}-none-any")
    write_wheel(folder, "uv", {"uv-9999.0.0.data/scripts/uv": f'#!/bin/sh\nexec "{uv}" "$@"\n'})
    return folder


def confine_installers(monkeypatch, index="file:///absent"):
    """pip and uv get that index alone, and no Python but the tests' own. Returns the variables."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    variables = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index,
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_NO_CONFIG": "1",
        "UV_DEFAULT_INDEX": index,
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_PYTHON_SEARCH_PATH": str(Path(_of_worker_python()[1]).parent),
        "WBDWI_TORCH_BACKEND": "",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return dict(os.environ)


class _Index(SimpleHTTPRequestHandler):
    def do_GET(self):
        name = self.path.strip("/")
        if name.endswith(".metadata"):
            with zipfile.ZipFile(Path(self.directory, name.removesuffix(".metadata"))) as wheel:
                return self._send("text/plain", wheel.read(f"{name.partition('-')[0]}-9999.0.0.dist-info/METADATA"))
        if name.endswith(".whl"):
            self.server.fetched.append(name.partition("-")[0])
            if not name.startswith(self.server.stalled):
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", str(Path(self.directory, name).stat().st_size))
            self.end_headers()
            return self.server.released.wait()
        links = "".join(_link(path) for path in Path(self.directory).glob(f"{name}-*.whl"))
        self._send("text/html", links.encode())

    def _send(self, kind, content):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=600")
        super().end_headers()

    def log_message(self, *_):
        pass


def _link(wheel):
    return f'<a href="/{wheel.name}" data-core-metadata="true">{wheel.name}</a>'


@contextmanager
def serving(folder):
    """The server has a `url`, and lists what it was asked for in `fetched`. Wheels named in `stalled` never arrive."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Index, directory=folder)) as server:
        server.url, server.fetched, server.stalled = f"http://127.0.0.1:{server.server_port}", [], ()
        server.released = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
