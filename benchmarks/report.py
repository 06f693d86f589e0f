"""Time featsift beside its peers, and print the ratios. Run nothing else meanwhile."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import footprint
import scale
import tabulating
from tabulating import by_workload, ratios, tagged

HERE = Path(__file__).resolve().parent
PEERS = (
    "numba",
    "numpy",
    "scipy",
    "scikit-learn",
    "illico",
    "pymatrixeqtl",
    "nilearn",
    "mne",
    "mlxtend",
    "abess",
    "fast-select",
)
SECTIONS = {
    "real": "Real data",
    "markers": "Single-cell markers",
    "off_shape": "The same jobs off their shapes",
    "outcomes": "Other outcomes, and small calls",
    "permuted_designs": "Permutations under designs",
    "scans": "Genome scans with 10 covariates",
    "tall": "Millions of rows",
    "search": "Searches",
    "filters": "Other filters",
    "sparse_models": "Sparse models",
    "evaluation": "Nested cross-validation",
}


def measure(expression: str, everything: bool) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        options = ["-q", "-k", expression, "--benchmark-quiet", f"--benchmark-json={path}"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", HERE / "test_ratios.py", *options], check=False
        )
        run = json.loads(path.read_text())
    run["status"] = done.returncode  # a row that fails should not cost the others
    run["effects"] = True
    run["versions"] = {name: version(name) for name in PEERS}
    if everything:
        run |= {
            "footprint": footprint.table(),
            "on_disk": scale.on_disk(),
            "growth": scale.growth(),
        }
    return run


def write_page(run: dict) -> None:
    groups, machine, docs = by_workload(run), run["machine_info"], HERE.parent / "docs"
    headline, cores = tagged(groups, "headline", True), machine["cpu"]["count"]
    tabulating.chart(headline, docs / "performance.png")
    processor = "{brand_raw} (family {family}, model {model})".format_map(
        defaultdict(str, machine["cpu"])
    )
    page = (
        (HERE / "performance_template.md")
        .read_text()
        .format(
            machine=f"{cores} cores, {processor}",
            versions=", ".join(f"{name} {number}" for name, number in run["versions"].items()),
            headline=ratios(headline),
            threads=tabulating.threads(headline, cores),
            others="\n\n".join(
                f"## {title}\n\n{ratios(tagged(groups, tag))}" for tag, title in SECTIONS.items()
            ),
            **{name: run[name] for name in ("footprint", "on_disk", "growth")},
        )
    )
    (docs / "performance.md").write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-k",
        default="headline",
        help=f"which workloads: headline, {', '.join(SECTIONS)}, or any words",
    )
    parser.add_argument("--save", type=Path, help="keep this run in a file")
    parser.add_argument("--load", type=Path, help="show a saved run instead of timing")
    parser.add_argument("--compare", type=Path, help="set featsift's times beside a saved run's")
    parser.add_argument(
        "--docs", action="store_true", help="run everything, and write docs/performance.md"
    )
    arguments = parser.parse_args()
    before = arguments.compare and json.loads(arguments.compare.read_text())
    if arguments.load:
        run = json.loads(arguments.load.read_text())
    else:
        run = measure("" if arguments.docs else arguments.k, arguments.docs)
    if arguments.save:
        arguments.save.write_text(json.dumps(run))
    if arguments.docs:
        write_page(run)
    print(ratios(by_workload(run), targets=True))
    if before:
        print(f"\n{tabulating.changes(by_workload(before), by_workload(run))}")
        if before.get("effects") != run.get("effects"):
            print("\nOne of the runs timed pure noise, and the other data with effects.")
    sys.exit(run["status"])


if __name__ == "__main__":
    main()
