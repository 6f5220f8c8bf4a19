"""Other people's DICOM software: dciodvfy, dcmqi and Orthanc."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.missing import leave_out

_ROUND_TRIP = """
function Initialize()
  local answers = io.open('answers.txt', 'w')
  for path in io.lines('files.txt') do
    local file = io.open(path, 'rb')
    local sent = file:read('*a')
    file:close()
    local answer = ParseJson(RestApiPost('/instances', sent))
    answer['Unchanged'] = RestApiGet('/instances/' .. answer['ID'] .. '/file') == sent
    answers:write(DumpJson(answer), '\\0')
  end
  answers:close()
  RestApiPost('/tools/shutdown', '')
end
"""


def program(name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or leave_out(f"needs {name}")


def validation_errors(path):
    run = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace", check=False)
    assert run.stderr, "dciodvfy names at least the kind of object"
    return [line for line in run.stderr.splitlines() if "Error" in line]


def dcmqi(name, *arguments):
    subprocess.run([program(name), *map(str, arguments)], check=True, capture_output=True)


def through_orthanc(files, folder):
    """Orthanc's answer to storing each file, and whether it comes back `Unchanged`.

    A script within Orthanc calls its REST interface, since its HTTP server cannot be bound to loopback.
    """
    settings = {"HttpServerEnabled": False, "DicomServerEnabled": False, "SyncStorageArea": False}
    (folder / "orthanc.json").write_text(json.dumps({**settings, "LuaScripts": ["round_trip.lua"]}))
    (folder / "round_trip.lua").write_text(_ROUND_TRIP)
    (folder / "files.txt").write_text("\n".join(map(str, files)))
    subprocess.run([program("Orthanc"), "orthanc.json"], cwd=folder, check=True, capture_output=True, timeout=300)
    return [json.loads(answer) for answer in (folder / "answers.txt").read_text().split("\0")[:-1]]
