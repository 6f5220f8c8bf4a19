"""Each reader on 10,000 seeded faults, under a cap on memory and time.

python Testing/benchmarks/mutations.py [N [READER...]]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.mutations import READERS, outcomes

if __name__ == "__main__":
    count, failed = int(sys.argv[1]) if sys.argv[1:] else 10_000, False
    for name in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as folder:
            found = Counter(outcomes(READERS[name](Path(folder)), range(count)))
        accepted, refused = found.pop("accepted", 0), found.pop("refused", 0)
        print(f"{name}: {accepted} accepted, {refused} refused, {len(found)} failed", *found, sep="\n  ", flush=True)
        failed |= bool(found)
    sys.exit(failed)
