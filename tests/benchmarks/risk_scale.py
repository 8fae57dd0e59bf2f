"""A whole risk run on a large simulated registry: its time, memory and convergence.

python tests/benchmarks/risk_scale.py CASES
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import build_study, run_study
from support.simulated_risk import write_study

folder = Path(tempfile.mkdtemp())
values, _ = write_study(folder, 1, cases=int(sys.argv[1]))
start = time.perf_counter()
result = run_study(build_study(values, folder))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{time.perf_counter() - start:.1f} s, peak {peak:.0f} MB")
print(next(check.statement.text for check in result.checks if check.title == "Convergence"))
