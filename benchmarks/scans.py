"""Genome scans with ten covariates, beside PLINK 2. Run it as a script for a large .bed file.

PLINK 2 always reads its files, and its logistic scan takes the shortcut `cc-residualize`.
"""

import functools
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from footprint import run
from peers import CORES, Program
from workloads import Scaled, Workload

import featsift

PLINK = "PLINK 2"
MISSING = -127
POOL = 2000  # variants that are drawn; the others are these with the people in another order


def write_study(folder: Path, rows: int, columns: int, gaps: float) -> pd.DataFrame:
    """Write g.bed with its companions, and the table of traits and covariates.

    Minor allele frequencies run from 0.005 to 0.5, evenly in their logarithm. The first 200
    variants have effects, and a fifth of the people are ill.
    """
    from bed_reader import to_bed

    rng, ids = np.random.default_rng(0), np.arange(rows) + 1
    frequency = np.exp(rng.uniform(np.log(0.005), np.log(0.5), (POOL, 1)))
    G = sum((rng.random((POOL, rows), np.float32) < frequency).view(np.int8) for _ in "ab").T
    people = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("z")
    people["amount"] = G[:, :200] @ rng.normal(0, 0.1, 200) + people.z0 + rng.normal(size=rows)
    people["ill"] = 1 + (people.amount > people.amount.quantile(0.8))
    people.set_index(pd.Index(ids, name="IID")).to_csv(folder / "people", sep="\t")
    G[rng.random(G.shape, np.float32) < gaps] = MISSING
    to_bed(folder / "g.bed", G, {"iid": ids})
    packed = np.fromfile(folder / "g.bed", np.uint8, offset=3).reshape(POOL, -1)
    with (folder / "g.bed").open("ab") as file:
        for shift in range(1, columns // POOL):
            np.roll(packed, shift, axis=1).tofile(file)
    (folder / "g.bim").write_text("".join(f"1\ts{j}\t0\t{j + 1}\tA\tG\n" for j in range(columns)))
    return people


def plink(trait: str, columns: int) -> Program:
    """On the first `columns` variants."""
    options = f"--bfile g --pheno people --pheno-name {trait} --covar people --covar-name z0-z9"
    options += f" --from s0 --to s{columns - 1} --threads {CORES} --glm hide-covar"
    return Program("plink2", *options.split(), *["cc-residualize"] * (trait == "ill"))


def scan(trait: str, gaps: float, from_file: bool) -> dict:
    from bed_reader import open_bed

    share = 4 if gaps else 1  # gaps slow PLINK 2 down so much that it gets a part of the job
    peer = plink(trait, 20_000 // share)
    people = write_study(peer.folder, 10_000, 20_000, gaps)
    G = None if from_file else open_bed(peer.folder / "g.bed").read(dtype="int8")

    def ours() -> np.ndarray:
        X = open_bed(peer.folder / "g.bed") if from_file else G
        covariates = people.filter(like="z")
        return featsift.screen(X, people[trait], covariates=covariates, missing=MISSING).pvalue

    return {"featsift": ours, PLINK: Scaled(peer, share) if gaps else peer}


def workload(trait: str, gaps: float, from_file: bool, floor: float, aim: float) -> Workload:
    name = f"{'linear' if trait == 'amount' else 'logistic'} scan, 10,000 x 20,000"
    name += f", {gaps:.0%} missing" * bool(gaps) + ", from a .bed file" * from_file
    prepare = functools.partial(scan, trait, gaps, from_file)
    tags = ("scans", "headline") if trait == "amount" and not from_file else ("scans",)
    return Workload(name, prepare, (PLINK,), (PLINK, floor), (PLINK, aim), tags)


WORKLOADS = [
    workload("amount", 0, False, 2, 5),
    workload("ill", 0, False, 2, 20),
    workload("amount", 0.01, False, 10, 40),
    workload("ill", 0.01, False, 10, 40),
    workload("amount", 0, True, 2, 5),
    workload("amount", 0.01, True, 3, 40),
]

LARGE = """
import json, re, time, bed_reader, pandas as pd, featsift
people = pd.read_table({folder!r} + "/people", index_col="IID")
y, covariates = people[{trait!r}], people.filter(like="z")
bed = bed_reader.open_bed({folder!r} + "/g.bed", sid_count=200_000)
# Loads kernels.
featsift.screen(bed.read(slice(300), "int8"), y, covariates=covariates, missing=-127)
began = time.perf_counter()
featsift.screen(bed_reader.open_bed({folder!r} + "/g.bed"), y, covariates=covariates).pvalue
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([time.perf_counter() - began, peak]))
"""


def large_file() -> str:
    """PLINK 2 is timed on a tenth of the variants. The file takes 1 GB. Linux only."""
    lines = [
        "| 20,000 x 200,000 .bed file, 1% missing | time | peak of the whole process | PLINK 2* |",
        "| --- | --- | --- | --- |",
    ]
    for name, trait in ("linear", "amount"), ("logistic", "ill"):
        peer = plink(trait, 20_000)
        write_study(peer.folder, 20_000, 200_000, 0.01)
        taken, peak = json.loads(run(LARGE.format(folder=str(peer.folder), trait=trait)))
        began = time.perf_counter()
        peer()
        theirs = 10 * (time.perf_counter() - began)
        lines.append(f"| {name} | {taken:.1f} s | {peak:.0f} MiB | {theirs:.0f} s |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(large_file())
