"""Keeps the finished part of a long run on disk."""

import json
import os
from pathlib import Path
from typing import Any


class Journal:
    """A JSON file of records that is replaced whole, so a kill never leaves half of one.

    Args:
        path: The file, or ``None`` to keep the records in memory only.
        settings: What the records depend on. A file from other settings is refused.
    """

    def __init__(self, path: str | os.PathLike | None, settings: dict[str, Any]):
        self.path = None if path is None else Path(path)
        self.settings = settings
        self.records: dict[str, dict[str, Any]] = {}
        if self.path is not None and self.path.exists():
            self._load(self.path)
        self._save()  # An unwritable path should fail before the work, not after.

    def add(self, key: str, record: dict[str, Any]) -> None:
        self.records[key] = record
        self._save()

    def _load(self, path: Path) -> None:
        try:
            content = json.loads(path.read_bytes())
            stored, self.records = dict(content["settings"]), dict(content["records"])
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path}: not a file of saved results; choose another path") from None
        for name, value in self.settings.items():
            if stored.get(name) != value:
                raise ValueError(
                    f"{path}: holds results for another {name} ({stored.get(name)!r}, "
                    f"not {value!r}); choose another path, or delete it"
                )

    def _save(self) -> None:
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        staged = self.path.with_name(self.path.name + ".partial")
        staged.write_text(
            json.dumps({"settings": self.settings, "records": self.records}, indent=1)
        )
        staged.replace(self.path)
