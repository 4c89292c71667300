"""What `evaluate`, `audit` and `tune` return."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import escape


class Findings(dict[str, Any]):
    """The command's JSON as a dict, whose keys are also attributes. It shows itself as the command's text."""

    def __init__(self, contents: Mapping[str, Any], text: str) -> None:
        super().__init__(contents)
        self._text = text

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def save(self, path: str | Path) -> None:
        """Write it as JSON. For a model, that is the file which `run --model` takes."""
        Path(path).write_text(json.dumps(self, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self._text)}</pre>"
