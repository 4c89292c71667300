import json
import re
from pathlib import Path

import pytest

import dedupe_spark

FOLDER = Path(__file__).parents[2] / "notebooks"


@pytest.mark.integration
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs_to_its_end_and_draws_a_plot(path):
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(FOLDER), timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_uses_only_public_names(path):
    cells = json.loads(path.read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert set(re.findall(r"dedupe_spark\.(\w+)", code)) <= set(dedupe_spark.__all__)
    assert not re.search(r"\._|from dedupe_spark|subprocess", code)
