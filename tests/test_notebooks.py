import pytest
from pipeline_helpers import copy_project, get_tracking_environment
from shared_data import CHECKOUT

nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")

LAST_OUTPUTS = {
    "1_mismatch_study": "WRidge",
    "2_sparse_testing_and_design": "Figure size",
    "3_estimators": "F07-",
    "4_season_loop": "true gain of the selection",
}


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    copy_project(tmp_path)
    (tmp_path / "notebooks").mkdir()
    for name, value in (get_tracking_environment(tmp_path) | {"IPYTHONDIR": str(tmp_path / "ipython")}).items():
        monkeypatch.setenv(name, value)
    nbclient.execute(notebook, cwd=tmp_path / "notebooks", timeout=None, startup_timeout=300)
    assert LAST_OUTPUTS[path.stem] in notebook.cells[-1].outputs[-1]["data"]["text/plain"]
