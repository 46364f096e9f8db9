"""Reading genotypes, compared with bcftools and PLINK 2, each in its own process on the same simulated calls.

PLINK's kinship is only as fast as its BLAS: with the reference BLAS that Debian installs by
default, the comparison favours fieldcast. Install libopenblas0-pthread first.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from bed_reader import to_bed

from benchmarks.measuring import Row, compare_speed, measure_command
from fieldcast.data.markers import Markers
from fieldcast.data.simulation import simulate

READ_SCRIPT = """
import sys
from pathlib import Path
from fieldcast.io.genotypes import read_genotypes
genotypes = read_genotypes(Path(sys.argv[1]))
"""
KINSHIP_SCRIPT = (
    READ_SCRIPT + "from fieldcast.data.markers import Markers\nMarkers.from_genotypes(genotypes).compute_kinship()"
)
FAMILY_SIZE = 100


def run(directory: Path) -> Iterator[Row]:
    """Yield the result rows. The simulated files are written to `directory`."""
    write_files(directory, 5_000, 50_000)
    vcf, bed = directory / "calls.vcf", directory / "calls.bed"
    plink = ["plink2", "--bfile", directory / "calls", "--out", directory / "kinship", "--make-rel", "bin"]
    for task, script, file, peer, target in (
        ("VCF to dosages", READ_SCRIPT, vcf, ["bcftools", "query", "-o", os.devnull, "-f", r"[%GT\t]\n", vcf], 1),
        ("bed to kinship", KINSHIP_SCRIPT, bed, plink, 0.5),
    ):
        cost = measure_command([sys.executable, "-c", script, file])
        row = compare_speed(
            f"{task}: 5,000 lines × 50,000 markers", cost.cpu, peer[0], measure_command(peer).cpu, target
        )
        yield replace(row, ours=str(cost), target=f"{row.target}, 3 GB", met=row.met and cost.gigabytes < 3)


def write_files(directory: Path, line_count: int, marker_count: int) -> None:
    """Write `line_count` × `marker_count` simulated calls to `directory` as VCF and as a PLINK set."""
    family_count = -(-line_count // FAMILY_SIZE)
    genotypes = simulate(families=family_count, family_size=FAMILY_SIZE, markers=marker_count, traits=1).genotypes
    names, dosages = list(genotypes.lines[:line_count]), np.asfortranarray(genotypes.dosages[:line_count])
    calls = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])
    with (directory / "calls.vcf").open("wb") as vcf:
        vcf.write(b'##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        vcf.write("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]).encode())
        for position, marker in enumerate(dosages.T, start=1):
            vcf.write(f"\n1\t{position}\tm{position}\tA\tG\t.\t.\t.\tGT".encode() + calls[marker].tobytes())
        vcf.write(b"\n")
    dosages[dosages < 0] = -127  # bed-reader's code for a missing call.
    to_bed(directory / "calls.bed", dosages, {"iid": names, "chromosome": ["1"] * dosages.shape[1]})
    # Compiles the kernels, as any earlier run would have.
    Markers.from_genotypes(simulate().genotypes).compute_kinship()
