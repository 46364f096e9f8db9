from benchmarks import __main__ as benchmarks

HEADER = ",".join(benchmarks.COLUMNS) + "\n"


def test_a_part_replaces_its_own_results_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "benchmarks.csv"
    path.write_text(HEADER + "accuracy,cor,0.50,,,,\nscale,predict,9 s,,,,\n")
    monkeypatch.setattr(benchmarks, "RESULTS_PATH", path)
    benchmarks.write_rows("accuracy", [["accuracy", "cor", "0.60", "", "", "0.5", "met"]])
    assert path.read_text() == HEADER + "accuracy,cor,0.60,,,0.5,met\nscale,predict,9 s,,,,\n"
