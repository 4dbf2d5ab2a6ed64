"""Change the core in small ways, in a copy of the checkout, and list what the tests miss.

It needs AVX2, the only vector level that it builds, `cargo install cargo-mutants` and
`pip install --group mutants`. A mutant is unviable if it does not compile, and unswitchable if it
cannot be turned on at run time, as in a constant. Many survivors change only the speed, so read
them. The exit status is 1 if there are any.
"""

from __future__ import annotations

import argparse
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .listing import Mutant
from .weave import build

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ["rust/core/src/flat/*.rs", "rust/core/src/chain/vector/*.rs"]


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress.mutants", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", default=KERNELS, help="from the checkout's root; default: %(default)s")
    add("-k", default="", metavar="REGEX", help="only mutants with this in their description")
    add("--tests", nargs="+", default=["tests"], metavar="PATH", help="default: all")
    add("--seconds", type=float, default=10, help="of tests for each mutant; default: %(default)s")
    add("--keep", type=Path, metavar="FOLDER", help="keep the build here, for the same files")
    options = parser.parse_args()
    files = []
    for pattern in options.files:
        if not pattern.startswith("rust/core/src/") or not (paths := sorted(ROOT.glob(pattern))):
            parser.error(f"{pattern} names no file under rust/core/src/")
        files += [str(path.relative_to(ROOT)) for path in paths if path.name != "tests.rs"]
    with tempfile.TemporaryDirectory() as folder:
        tree = (options.keep or Path(folder)).resolve() / "minrisk-mutants"
        every = _copy_and_build(tree, files)
        chosen = [mutant for mutant in every if re.search(options.k, mutant.name)]
        job = tree / "job.pickle"
        viable = [mutant for mutant in chosen if not mutant.outcome]
        job.write_bytes(pickle.dumps((len(every), viable, options.seconds)))
        path = os.pathsep.join([str(tree / "python"), os.environ.get("PYTHONPATH", "")])
        settings = {"PYTHONPATH": path, "MINRISK_SIMD": "avx2", "OPENBLAS_NUM_THREADS": "1"}
        plugins = ["-pstress.mutants.trial", "-pno:terminal", "-pno:faulthandler"]
        pytest = [sys.executable, "-m", "pytest", *plugins, *options.tests]
        subprocess.run(pytest, cwd=tree, env=os.environ | settings | {"RUST_BACKTRACE": "0"})
        tried = pickle.loads(job.read_bytes())
    if not isinstance(tried, list):
        sys.exit("pytest did not finish; check that it runs these tests by itself")
    counts = Counter(mutant.outcome for mutant in chosen + tried)
    outcomes = ["caught", "timed out", "survived", "unviable", "unswitchable"]
    print(f"{len(tried)} tried", *(f"{counts[name]} {name}" for name in outcomes), sep=", ")
    return int(counts["survived"] > 0 or not tried)


def _copy_and_build(tree: Path, files: list[str]) -> list[Mutant]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    names = [name for name in names if (ROOT / name).is_file()]
    rust = {name: (ROOT / name).read_bytes() for name in names if re.match("rust/|Cargo", name)}
    record = tree / "build.pickle"
    built, mutants = pickle.loads(record.read_bytes()) if record.exists() else (None, [])
    is_built = built == (files, rust)
    record.unlink(missing_ok=True)
    shutil.rmtree(tree / "tests", ignore_errors=True)
    for name in names:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, tree / name)
    mutants = mutants if is_built else build(tree, files)
    record.write_bytes(pickle.dumps(((files, rust), mutants)))
    return mutants


if __name__ == "__main__":
    sys.exit(main())
