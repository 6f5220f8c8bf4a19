"""Each reader on 10,000 seeded faults, within 4 GB and 20 s each.

python Testing/benchmarks/mutations.py [N [READER...]]
"""

import faulthandler
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.mutations import readers, tracebacks


def watched(count):
    for seed in range(count):
        faulthandler.dump_traceback_later(20, exit=True)
        yield seed


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
    count, failed = int(sys.argv[1]) if sys.argv[1:] else 10_000, False
    with tempfile.TemporaryDirectory() as folder:
        for name, (files, read) in readers(Path(folder)).items():
            if name in (sys.argv[2:] or [name]):
                found = list(tracebacks(files, read, watched(count)))
                print(f"{name}: {len(found)} tracebacks in {count}", *found, sep="\n  ", flush=True)
                failed |= bool(found)
    sys.exit(failed)
