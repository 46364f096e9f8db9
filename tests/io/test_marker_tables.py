import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
import rdata

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io import limits
from fieldcast.io.genotypes import read_genotypes

CLEAN = "line,m1,m2,m3\n007,0,1,2\nMüller 2,2,,0\nNA,0.5,2,0\n"


def format_table(rows):
    header = ",".join(["line", *(f"m{j}" for j in range(len(rows[0])))])
    return "\n".join([header, *(",".join(map(str, [f"L{i}", *row])) for i, row in enumerate(rows))])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace("0.5", '"0,5"'), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        ("Genotypes of 2024,,,\nExported by,Ann,,\n,,,\n" + CLEAN + ",,,\n\n", "utf-8"),
        ("".join(f",{row.replace(',', ',,', 1)},,\n" for row in CLEAN.splitlines()), "utf-8"),
        (CLEAN.replace(",,", ",#N/A,").replace(",", " , "), "utf-8"),
        (CLEAN.replace("ü", "u\u0308").replace(" ", "\u00a0"), "utf-8"),
        ('"m1" "m2" "m3"\n"007" 0 1 2\n"Müller 2" 2 NA 0\n"NA" 0.5 2 0\n', "utf-8"),
        (",line,m1,m2,m3\n0,007,0,1,2\n1,Müller 2,2,,0\n2,NA,0.5,2,0\n", "utf-8"),
        ("m1,m2,line,m3,notes\n0,1,007,2,\n2,,Müller 2,0,redo\n0.5,2,NA,0,\n", "utf-8"),
        ("SNP,007,Müller 2,NA\nm1,0,2,0.5\nm2,1,-,2\nm3,2,0,0\n", "utf-8"),
    ],
)
def test_formatting_variants_read_as_the_clean_file(text_file, text, encoding):
    genotypes = read_genotypes(text_file(text, encoding=encoding))
    assert list(genotypes.lines) == ["007", "Müller 2", "NA"]
    assert list(genotypes.markers["marker"]) == ["m1", "m2", "m3"]
    np.testing.assert_array_equal(genotypes.dosages, [[0, 1, 2], [2, np.nan, 0], [0.5, 2, 0]])


@pytest.mark.parametrize(
    ("calls", "reading", "dosages", "ploidy"),
    [
        ([-1, 0, 1, "NA"], {}, [0, 1, 2, -1], 2),
        ([0, 1, 1, ""], {}, [0, 2, 2, -1], 2),
        ([1, 2, 2, ""], {}, [0, 2, 2, -1], 2),
        ([1, 2, 2], {"coding": "dosage"}, [1, 2, 2], 2),
        ([0, 1, 2, "-"], {"coding": "0/2/1"}, [0, 2, 1, -1], 2),
        ([0, 0.5, 1], {}, [0, 1, 2], 2),
        ([-1, -0.5, 1], {}, [0, 0.5, 2], 2),
        ([0, 1, 1], {"coding": "dosage"}, [0, 1, 1], 2),
        ([0, 1, 2, 3, 4], {}, [0, 1, 2, 3, 4], 4),
        ([0, 1, 2, 3], {"ploidy": 3}, [0, 1, 2, 3], 3),
        ([0, 2, -9, "-9.0"], {"missing_call": -9}, [0, 2, -1, -1], 2),
        ([0, 1, 2, -1], {"missing_call": -1}, [0, 1, 2, -1], 2),
        (["0/0", "0|1", "1/1", "./."], {}, [0, 1, 2, -1], 2),
        (["AAAB", "BBBB", "AB", "NC"], {}, [1, 4, 2, -1], 4),
    ],
)
def test_codings_become_dosages(text_file, calls, reading, dosages, ploidy):
    genotypes = read_genotypes(text_file(format_table([calls] * 3)), reading=ReaderOptions(**reading))
    assert genotypes.dosages.tolist() == [dosages] * 3
    assert (genotypes.ploidy, genotypes.scaled) == (ploidy, False)


@pytest.mark.parametrize("token", [3, 4, 7, -1, -9, 2.5, -0.5, 999, "x", "AG"])
@pytest.mark.parametrize("shape", [(3, 4), (100, 60)])
def test_an_invalid_dosage_is_located(text_file, token, shape):
    rows = (np.arange(shape[0] * shape[1]).reshape(shape) % 3).tolist()
    rows[2][1] = token
    with pytest.raises(InputError, match=rf"calls.csv, line 4 \('L2'\), column 'm1': '?{token}.*missing_call"):
        read_genotypes(text_file(format_table(rows)))


@pytest.mark.parametrize("code", [3, 9, -1, -9])
def test_a_common_code_for_missing_calls_is_not_taken_for_another_coding(text_file, code):
    rows = np.random.default_rng(0).choice([0, 1, 2, code], (50, 50), p=[0.4, 0.1, 0.3, 0.2])
    with pytest.raises(InputError, match=f": {code} is out of range"):
        read_genotypes(text_file(format_table(rows)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("line,m1,m2\n", "no rows below line 1"),
        ("line,m1,m2\nA,0,1\nB,2\nC,1,1\n", r"line 3 \('B'\).*before column 'm2'"),
        ("line,m1,m2\nA,0,1\nB,2,1,1\nC,1,1\n", r"line 3 \('B'\).*past the last column"),
        ("line,m1,,m3\nA,0,1,2\nB,2,1,1\n", "column 3 has no name"),
        ("line,m1,m2\nA,0,1\n,2,1\n", "line 3: these calls have no line name"),
        ('line,m1,m2\n"A,0,1\nB,2,1\n', "line 2: a quote"),
        ("line,m1,m2\nA,0,1\nB,0,0\nA,0,2\n", "'A' is at line 2 and again at line 4.*marker 'm2'"),
        ("line,family,m1\nA,F1,2\nA,F2,2\n", "different families"),
        ("line,m1,m2\nA,AA,CT\nB,AG,CX\n", r"line 3 \('B'\), column 'm2': 'CX' is not a call"),
        ("line,m1,m2\nA,AA,CT\nB,AG,BB\n", r"line 3 \('B'\), column 'm2'.*A/B alleles"),
        ("line,m1,m2\nA,AA,CT\nB,AG,CC.\n", "'CC.' is not a call"),
        ("line,m1,m2\nA,AA,CT\nB,AG,x\nC,AG,x\n", "'x' is not a call"),
        ("marker,pos,A,B\n,bp,,\nm1,1,AA,AG\nm2,2,CC,CT\n", "line 2: the marker has no name"),
        ("id,oak,elm\nash,0,1\nyew,2,1\n", "reading.orientation"),
        ("line,L1,L2\nsnp1,0,1\nsnp2,2,1\n", "reading.orientation"),
        ("line,sample,m1\nA,S1,0\nB,S2,2\n", "'line', 'sample' could each.*columns.sample"),
        ("m1,m2\n0,1\n0,2\n0,0\n2,1\n", "rows have no names"),
    ],
)
def test_invalid_tables_raise_an_error_with_the_cause(text_file, text, message):
    with pytest.raises(InputError, match=f"calls.csv.*{message}"):
        read_genotypes(text_file(text))


def test_settings_resolve_ambiguous_tables(text_file):
    transposed = read_genotypes(
        text_file("id,oak,elm\nash,0,1\nyew,2,1\n"), reading=ReaderOptions(orientation="markers_in_rows")
    )
    named = read_genotypes(text_file("line,sample,m1\nA,S1,0\nB,S2,2\n"), ColumnOptions(sample="sample"))
    assert (list(transposed.lines), transposed.dosages.tolist()) == (["oak", "elm"], [[0, 2], [1, 1]])
    assert (list(named.lines), named.notes["ignored_columns"]) == (["S1", "S2"], ["line"])


def test_repeats_that_agree_are_merged_and_counted(text_file):
    genotypes = read_genotypes(text_file("line,family,m1,m2\nA,,0,\nB,7,2,2\nA,3,0,1\nB,7,2,2\n"))
    assert genotypes.dosages.tolist() == [[0, 1], [2, 2]]
    assert list(genotypes.families) == ["3", "7"]
    assert genotypes.notes["repeated_lines_merged"] == 2


def test_repeated_marker_names_do_not_depend_on_order(text_file):
    rows = ["m,1,10,0,1", "m,2,10,1,1", "m,2,10,2,0", ",3,5,2,2"]

    def read_dosages_by_name(rows):
        genotypes = read_genotypes(text_file("\n".join(["marker,chr,pos,A,B", *rows])))
        return dict(zip(genotypes.markers["marker"], genotypes.dosages.T.tolist(), strict=True))

    assert read_dosages_by_name(rows) == read_dosages_by_name(rows[::-1])
    assert set(read_dosages_by_name(rows)) == {"m@1:10", "m@2:10#1", "m@2:10#2", "3:5"}


@pytest.mark.parametrize(("headings", "alleles"), [("ref,alt", "A,G"), ("alleles", "[A/G]"), ("COUNTED,ALT", "G,A")])
def test_columns_of_alleles_say_which_is_counted(text_file, headings, alleles):
    genotypes = read_genotypes(text_file(f"SNP,{headings},L1,L2\nm1,{alleles},0,2\n"))
    assert genotypes.markers.loc[0, ["ref", "alt"]].tolist() == ["A", "G"]


def test_a_single_line_shows_only_its_own_alleles(text_file):
    genotypes = read_genotypes(text_file("sample,m1,m2,m3\nnew,GG,CT,--\n"))
    assert genotypes.markers[["ref", "alt"]].to_numpy().tolist() == [["G", ""], ["C", "T"], ["", ""]]
    assert genotypes.dosages.tolist() == [[0, 1, -1]]


def test_hapmap_reads_a_dash_as_a_deletion_only_where_it_is_listed(text_file):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panel QCcode A B C D"
    rows = ["indel +/- 1 1 + . . . . . . + 0 - N", "snp T/C 1 2 + . . . . . . T Y - C"]
    rows.append("gap -/A 1 3 + . . . . . . A 0 - A-")
    genotypes = read_genotypes(text_file("\n".join([header, *rows]).replace(" ", "\t")))
    assert genotypes.dosages.T.tolist() == [[0, 1, 2, -1], [0, 1, -1, 2], [2, 1, 0, 1]]
    assert list(genotypes.markers["alt"]) == ["-", "C", "A"]


def test_plink_lines_numbered_within_families_get_distinct_names(text_file):
    rows = [
        "FID IID PAT MAT SEX PHENOTYPE m_1_G(/A)",
        *(f"{f} {i} 0 0 0 -9 {i}" for f in "XY" for i in (1, 2)),
    ]
    genotypes = read_genotypes(text_file("\n".join(rows)))
    assert list(genotypes.lines) == ["X_1", "X_2", "Y_1", "Y_2"]
    assert list(genotypes.families) == ["X", "X", "Y", "Y"]
    assert genotypes.markers.loc[0, ["marker", "ref", "alt"]].tolist() == ["m_1", "A", "G"]


def test_a_data_frame_in_r_may_name_its_lines_in_a_column(tmp_path):
    frame = pd.DataFrame({"taxa": np.array(["A", "B"], dtype=object), "m1": [0.0, 2.0], "m2": [np.nan, 1.0]})
    rdata.write_rds(tmp_path / "calls.rds", frame.astype({"taxa": object}))
    genotypes = read_genotypes(tmp_path / "calls.rds")
    assert (list(genotypes.lines), genotypes.dosages.tolist()) == (["A", "B"], [[0, -1], [2, 1]])


def test_names_in_r_that_look_like_numbers_stay_as_they_are(tmp_path):
    frame = pd.DataFrame({"taxa": np.array(["1.0", "1"], dtype=object), "m1": [0.0, 2.0], "m2": [2.0, 1.0]})
    rdata.write_rds(tmp_path / "calls.rds", frame.astype({"taxa": object}))
    assert list(read_genotypes(tmp_path / "calls.rds").lines) == ["1.0", "1"]


def test_named_columns_and_families_are_read_as_in_phenotypes(text_file):
    path = text_file("DNA No,My Cross,m1,m2\nA,13.0,0,2\nB,,2,1\nC,7.0,1,0\n")
    genotypes = read_genotypes(path, ColumnOptions(sample="dna_no", family="my cross"))
    assert (list(genotypes.lines), list(genotypes.families)) == (["A", "B", "C"], ["13", "", "7"])


def test_the_code_for_a_missing_call_may_differ_in_case(text_file):
    path = text_file("line,m1,m2\nA,AA,Failed\nB,CC,GG\nC,AC,TT\n")
    assert read_genotypes(path, reading=ReaderOptions(missing_call="failed")).dosages[0].tolist() == [0, -1]


def test_only_grouped_thousands_are_joined_in_a_position(text_file):
    path = text_file("marker;chrom;pos;A;B\nm1;1;1.234.567;0;2\nm2;1;4.500;2;0\nm3;1;12.5;0;1\n")
    assert read_genotypes(path).markers["position"].tolist() == [1234567, 4500, pd.NA]


def test_bzip2_is_decompressed_at_any_level(tmp_path):
    (tmp_path / "calls.bz2").write_bytes(bz2.compress(CLEAN.encode(), 1))
    assert len(read_genotypes(tmp_path / "calls.bz2").lines) == 3


def test_a_truncated_gzip_file_is_refused(tmp_path):
    (tmp_path / "calls.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match="truncated"):
        read_genotypes(tmp_path / "calls.gz")


@pytest.mark.parametrize("quantity", ["lines", "markers", "calls", "rows", "characters in one row", "bytes unpacked"])
def test_limits_are_enforced(text_file, monkeypatch, quantity):
    monkeypatch.setitem(limits.MAX_COUNTS, quantity, 2)
    with pytest.raises(InputError, match=f"more than 2 {quantity}"):
        read_genotypes(text_file(CLEAN))


def test_a_bgzf_file_without_its_end_marker_is_refused(tmp_path):
    def compress_block(content):
        body = gzip.compress(content)[10:]
        return bytes.fromhex("1f8b08040000000000ff060042430200") + (len(body) + 17).to_bytes(2, "little") + body

    path = tmp_path / "calls.gz"
    path.write_bytes(compress_block(CLEAN.encode()) + compress_block(b""))
    assert len(read_genotypes(path).lines) == 3
    path.write_bytes(compress_block(CLEAN.encode()))
    with pytest.raises(InputError, match=r"truncated.*BGZF"):
        read_genotypes(path)


def test_listed_columns_are_ignored(text_file):
    path = text_file("line,m1,Tray No,m2\nA,0,1,2\nB,2,2,1\n")
    genotypes = read_genotypes(path, reading=ReaderOptions(ignore_columns="tray_no"))
    assert (genotypes.dosages.tolist(), genotypes.notes["ignored_columns"]) == ([[0, 2], [2, 1]], ["Tray No"])
    with pytest.raises(InputError, match=r"ignore_columns lists 'Trey No'.*Did you mean 'Tray No'"):
        read_genotypes(path, reading=ReaderOptions(ignore_columns="Trey No"))


def test_columns_whose_content_is_not_calls_are_ignored_and_listed(text_file):
    genotypes = read_genotypes(text_file("line,tray,m1,m2,source\nA,1,AA,CT,field\nB,2,GG,CC,lab\n"))
    assert (genotypes.dosages.tolist(), genotypes.notes["ignored_columns"]) == ([[0, 1], [2, 0]], ["tray", "source"])


def test_map_rows_below_the_header_are_not_lines(text_file):
    genotypes = read_genotypes(text_file("marker,m1,m2\nchrom,1,2\npos,10,20\nA,0,2\nB,1,0\n"))
    assert list(genotypes.lines) == ["A", "B"]
    assert genotypes.markers[["chromosome", "position"]].to_numpy().tolist() == [["1", 10], ["2", 20]]


@pytest.mark.parametrize(
    ("calls", "dosages", "alleles"),
    [
        (["TA:TA", "-:TA", "-:-", "?"], [2, 1, 0, -1], ["-", "TA"]),
        (["C", "C / -", "-", "FAIL"], [2, 1, 0, -1], ["-", "C"]),
        (["A:A", "A:G", "-:-", "G:G"], [0, 1, -1, 2], ["A", "G"]),
        (["A/A", "A/-", "-/-", "--"], [0, -1, -1, -1], ["A", ""]),
    ],
)
def test_a_dash_is_a_deletion_only_in_the_notations_for_indels(text_file, calls, dosages, alleles):
    genotypes = read_genotypes(text_file(format_table([[call] for call in calls])))
    assert genotypes.dosages.ravel().tolist() == dosages
    assert genotypes.markers.loc[0, ["ref", "alt", "excluded"]].tolist() == [*alleles, ""]


def test_tassel_numeric_exports_have_lines_in_rows(text_file):
    genotypes = read_genotypes(text_file("<Numeric>\n<Marker>\tae1\tan1\nB10\t1\t0.5\nMo99\t0\t1\n"))
    assert (list(genotypes.lines), genotypes.dosages.tolist()) == (["B10", "Mo99"], [[2, 1], [0, 2]])


def test_a_dart_report_of_unknown_type_needs_its_coding(text_file):
    path = text_file("*,*,p,p,p\nMarkerName,CallRate,A,B,C\nm1,1,0,1,2\n")
    with pytest.raises(InputError, match=r"reading\.coding"):
        read_genotypes(path)
    assert read_genotypes(path, reading=ReaderOptions(coding="0/2/1")).dosages.ravel().tolist() == [0, 2, 1]
    assert read_genotypes(path, reading=ReaderOptions(coding="dosage")).dosages.ravel().tolist() == [2, 1, 0]


def test_a_table_with_generic_column_names_is_not_a_dart_report(text_file):
    genotypes = read_genotypes(text_file("MarkerID,Chrom,ChromPos,CallRate,A,B,C\nm1,1,10,1,0,1,2\n"))
    assert (genotypes.notes["format"], genotypes.dosages.ravel().tolist()) == ("table", [0, 1, 2])


def test_a_hapmap_line_without_calls_is_not_an_annotation(text_file):
    text = "rs\tchrom\tpos\talleles\tfirst\tsecond\tthird\tlast\nsnp0\t1\t100\tC/G\tNN\tGG\tCC\tNN\n"
    assert list(read_genotypes(text_file(text, "calls.hmp.txt")).lines) == ["first", "second", "third", "last"]
