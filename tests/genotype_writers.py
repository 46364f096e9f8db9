"""Writers of the same simulated calls in every genotype layout."""

import gzip
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import rdata
import xlsxwriter
from bed_reader import to_bed

LETTERS = ("{r}{r}", "{r}{a}", "{a}{a}", "NN")
KASP = ("{r}:{r}", "{a}:{r}", "{a}:{a}", "?")
NUMBERS = ("0", "1", "2", "NA")
HAPMAP_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"


@dataclass
class Calls:
    """`dosages` is lines × markers, counts `alts`, and has -1 where a call is missing."""

    lines: list
    markers: list
    refs: list
    alts: list
    dosages: np.ndarray

    def format_calls(self, templates):
        """Format each call with one of four templates: for 0, 1 or 2 copies of `{a}` beside `{r}`, or missing."""
        pairs = list(zip(self.refs, self.alts, strict=True))
        return np.array(
            [[templates[d].format(r=r, a=a) for d, (r, a) in zip(row, pairs, strict=True)] for row in self.dosages]
        )

    def build_line_rows(self, corner, templates):
        rows = zip(self.lines, self.format_calls(templates), strict=True)
        return [[corner, *self.markers], *([line, *row] for line, row in rows)]

    def build_marker_rows(self, header, annotations, templates, suffix=""):
        """`annotations` holds templates of the marker `{m}`, its position `{p}` and its alleles."""
        markers = enumerate(zip(self.markers, self.refs, self.alts, self.format_calls(templates).T, strict=True), 1)
        body = [[*annotations.format(m=m, p=100 * i, r=r, a=a).split(), *row] for i, (m, r, a, row) in markers]
        return [[*header.split(), *(line + suffix for line in self.lines)], *body]


def simulate_calls(seed=0, line_count=8, marker_count=6):
    random = np.random.default_rng(seed)
    dosages = random.choice([0, 1, 2, -1], (line_count, marker_count), p=[0.4, 0.15, 0.35, 0.1])
    dosages[0], dosages[1] = 0, 2  # Formats that do not declare the alleles must show both.
    alleles = [sorted(random.choice(list("ACGT"), 2, replace=False)) for _ in range(marker_count)]
    lines = ["007", "1E5", "NA", "1-2", *(f"Line{i}" for i in range(line_count))][:line_count]
    return Calls(lines, [f"snp{i}" for i in range(marker_count)], *map(list, zip(*alleles, strict=True)), dosages)


def write_rows(path, rows, separator="\t", preamble=""):
    text = preamble + "".join(separator.join(map(str, row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())
    return path


def write_line_table(calls, path, corner="line", templates=NUMBERS, **options):
    return write_rows(path, calls.build_line_rows(corner, templates), **options)


def write_marker_table(calls, path, header, annotations, templates=NUMBERS, suffix="", **options):
    return write_rows(path, calls.build_marker_rows(header, annotations, templates, suffix), **options)


def write_vcf(calls, path, keys="GT", templates=("0/0", "1|0", "1/1", "./.")):
    header, annotations = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", "1 {p} {m} {r} {a} . PASS . " + keys
    return write_marker_table(calls, path, header, annotations, templates, preamble="##fileformat=VCFv4.3\n")


def write_hapmap(calls, path, header=HAPMAP_HEADER, annotations="{m} {r}/{a} 1 {p} +" + " NA" * 6, iupac=False):
    header, *rows = calls.build_marker_rows(header, annotations, LETTERS)
    if iupac:
        codes = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}
        rows = [[*row[:11], *(codes.get(call, call[0]) for call in row[11:])] for row in rows]
    return write_rows(path, [header, *rows])


def write_dart(calls, path, header, annotations, codes="021-", reference_annotations=None):
    rows = calls.build_marker_rows(header, annotations, "011-" if reference_annotations else codes)
    if reference_annotations:
        references = calls.build_marker_rows(header, reference_annotations, "110-")
        rows = [rows[0], *(row for pair in zip(references[1:], rows[1:], strict=True) for row in pair)]
    return write_rows(path, [["*"] * len(header.split()) + ["plate1"] * len(calls.lines), *rows], ",")


write_dartseq = partial(write_dart, header="AlleleID SNP CallRate RepAvg", annotations="{m}|F|0-5 5:{r}>{a} 1 1")
write_dartag = partial(write_dart, header="MarkerName Variant CallRate FreqHets", annotations="{m} -:{r}>{a} 1 0")
write_dartag_doses = partial(
    write_dart, header="MarkerID AvgCountRef AvgCountSnp Chrom ChromPos", annotations="{m} 9 9 1 {p}", codes="210-"
)


def write_bed(calls, path):
    properties = {"iid": calls.lines, "sid": calls.markers, "allele_1": calls.alts, "allele_2": calls.refs}
    to_bed(path, np.where(calls.dosages < 0, np.nan, calls.dosages), properties)
    return path


def write_ped(calls, path):
    write_rows(path.with_suffix(".map"), [[1, marker, 0, i + 1] for i, marker in enumerate(calls.markers)])
    rows = calls.build_line_rows("", ("{r} {r}", "{a} {r}", "{a} {a}", "0 0"))[1:]
    return write_rows(path, [["0", line, "0 0 0 -9", *row] for line, *row in rows])


def write_tped(calls, path):
    write_rows(path.with_suffix(".tfam"), [[0, line, "0 0 0 -9"] for line in calls.lines])
    return write_rows(path, calls.build_marker_rows("", "1 {m} 0 {p}", ("{r} {r}", "{a} {r}", "{a} {a}", "0 0"))[1:])


def write_raw(calls, path, id_header="FID IID", family_id="0 "):
    header = [f"{id_header} PAT MAT SEX PHENOTYPE", *map("{}_{}".format, calls.markers, calls.alts, strict=True)]
    rows = calls.build_line_rows("", NUMBERS)[1:]
    return write_rows(path, [header, *([family_id + line, "0 0 0 -9", *row] for line, *row in rows)], " ")


def write_call_list(calls, path, header, row_template, templates, preamble="", epilogue=()):
    """`row_template` contains the marker `{m}`, the line `{s}` and the call `{c}`."""
    _, *rows = calls.build_line_rows("", templates)
    cells = [(m, line, call) for line, *row in rows for m, call in zip(calls.markers, row, strict=True)]
    body = [row_template.format(m=m, s=line, c=call) for m, line, call in cells]
    return write_rows(path, [[row] for row in (header, *body, *epilogue)], preamble=preamble)


def write_illumina_table(calls, path):
    header, *rows = calls.build_marker_rows(
        "Index Name SNP Address", "1 {m} [{r}/{a}] 9577", ("AA\t0.9", "AB\t0.8", "BB\t1", "NC\t0")
    )
    return write_rows(path, [[*header[:4], *(f"{line}.GType\t{line}.Score" for line in calls.lines)], *rows])


def write_axiom(calls, path, templates, suffix):
    header, *rows = calls.build_marker_rows("probeset_id", "{m}", templates, suffix)
    rows = [[*header, "n_NC", "Allele_A", "ConversionType"], *([*row, 1, "A", "PolyHighResolution"] for row in rows)]
    return write_rows(path, rows, preamble="".join(f"#%parameter-{i}=a, b; c\n" for i in range(400)))


def write_rqtl(calls, path):
    header, *rows = calls.build_line_rows("id", "AHB-")
    count = len(calls.markers)
    map_rows = [["", "", *[1] * count], ["", "", *np.arange(count) * 2.5]]
    return write_rows(path, [["height", *header], *map_rows, *([81.5, *row] for row in rows)], ",")


def write_rdata(calls, path):
    dosages = np.where(calls.dosages < 0, np.nan, calls.dosages)
    table = pd.DataFrame(dosages, pd.Index(calls.lines, dtype=object), pd.Index(calls.markers, dtype=object))
    rdata.write_rda(path, {"snps": table}, compression=None)
    return path


def write_workbook(calls, path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write(0, 0, "Genotypes")
        sheet = book.add_worksheet("Calls")
        for index, (name, *cells) in enumerate(calls.build_line_rows("Line", (*"012", ""))):
            sheet.write_row(index + 2, 1, [name, *(int(c) if c.isdigit() else str(c) for c in cells)])
    return path


ILLUMINA_PREAMBLE = "[Header]\nGSGT Version\t2.0.4\nNum SNPs\t6\n[Data]\n"
LGC_PREAMBLE = "Genotyping report\nSNPs\nSNPID,SNPNum,AlleleY,AlleleX,Sequence\n" + "snp0,1,A,G,AC[A/G]T\n" * 300

# By file name: the format that must be detected, and the writer.
WRITERS = {
    "gt.vcf": ("vcf", write_vcf),
    "depth.vcf.gz": ("vcf", partial(write_vcf, keys="GT:DP", templates=("0/0:7", "0/1:12", "1/1", ".:0"))),
    "ds.vcf": ("vcf", partial(write_vcf, keys="DP:DS", templates=("3:0", "4:1.0", "5:2", "0"))),
    "letters.hmp.txt": ("hapmap", write_hapmap),
    "iupac.hmp.txt": ("hapmap", partial(write_hapmap, iupac=True)),
    "renamed.hmp.txt": ("hapmap", partial(write_hapmap, header=HAPMAP_HEADER.replace("QCcode", "flag"))),
    "short.hmp.txt": ("hapmap", partial(write_hapmap, header="rs chrom pos alleles", annotations="{m} 1 {p} {r}/{a}")),
    "dartseq_one_row.csv": ("dart", write_dartseq),
    "dartseq_two_rows.csv": ("dart", partial(write_dartseq, reference_annotations="{m}|F|0--5 - 1 1")),
    "dartag_one_row.csv": ("dart", write_dartag),
    "dartag_two_rows.csv": ("dart", partial(write_dartag, reference_annotations="{m} -:{r}>{a} 1 0")),
    "dartag_doses.csv": ("dart", write_dartag_doses),
    "set.bed": ("plink_bed", write_bed),
    "set.ped": ("plink_ped", write_ped),
    "set.tped": ("plink_tped", write_tped),
    "set.raw": ("plink_raw", write_raw),
    "no_fid.raw": ("plink_raw", partial(write_raw, id_header="IID", family_id="")),
    "final_report.txt": (
        "call_list",
        partial(
            write_call_list,
            header="SNP\tSNP Name\tSample ID\tAllele1 - Top\tAllele2 - Top\tGC Score",
            row_template="[A/G]\t{m}\t{s}\t{c}\t0.9",
            templates=("{r}\t{r}", "{r}\t{a}", "{a}\t{a}", "-\t-"),
            preamble=ILLUMINA_PREAMBLE,
        ),
    ),
    "lgc_list.csv": (
        "call_list",
        partial(
            write_call_list,
            header="MasterWell,SNPcall,X,SNPID,SubjectID",
            row_template="A01,{c},1.5,{m},{s}",
            templates=KASP,
            preamble=LGC_PREAMBLE,
            epilogue=("H11,NTC,0.1,snp0,NTC", "H12,?,0.1,snp0,"),
        ),
    ),
    "markers.RData": ("rdata", write_rdata),
    "flapjack.dat": (
        "flapjack",
        partial(
            write_line_table, corner="", templates=("{r}", "{a}/{r}", "{a}", "-"), preamble="# fjFile = GENOTYPE\n#x\n"
        ),
    ),
    "book.xlsx": ("table", write_workbook),
    "dosages.csv.gz": ("table", partial(write_line_table, templates=(*"012", ""), separator=",")),
    "centred.txt": ("table", partial(write_line_table, corner='""', templates=("-1", "0", "1", "NA"), separator=" ")),
    "lgc_grid.csv": (
        "table",
        partial(write_line_table, corner="DNA \\ Assay", templates=KASP, separator=",", preamble=LGC_PREAMBLE),
    ),
    "abh.csv": ("table", partial(write_line_table, corner="id", templates="AHB-", separator=";")),
    "rqtl.csv": ("table", write_rqtl),
    "transposed.tsv": ("table", partial(write_marker_table, header="marker chrom pos", annotations="{m} 1 {p}")),
    "illumina_table.txt": ("table", write_illumina_table),
    "illumina_matrix.txt": (
        "table",
        partial(
            write_marker_table,
            header='""',
            annotations="{m}",
            templates=("AA|0.91", "AB|0.8", "BB|0.77", "--|0.00"),
            preamble=ILLUMINA_PREAMBLE,
        ),
    ),
    "axiom_codes.txt": ("table", partial(write_axiom, templates=("0", "1", "2", "-1"), suffix=".CEL")),
    "axiom_calls.txt": ("table", partial(write_axiom, templates=("AA", "AB", "BB", "NoCall"), suffix=".CEL_call_code")),
}
