"""`python -m wbdwi_slicer.environment.enter PACKAGES MODULE [ARGUMENT ...]` runs a module with a folder of packages.

$PYTHONPATH cannot do this, since Slicer's launcher puts Slicer's own packages before it.
"""

import runpy
import site
import sys
from pathlib import Path

if __name__ == "__main__":
    _, packages, *sys.argv = sys.argv
    sys.path[:0] = [str(Path(__file__).parents[2]), packages]
    site.addsitedir(packages)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
