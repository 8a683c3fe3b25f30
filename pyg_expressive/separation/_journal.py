"""Keeps the finished part of a long run on disk."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

from pyg_expressive.separation._identity import OF_TRANSFORM, Identity, same_outputs


class Journal:
    """A JSON file of records that is replaced whole, so a kill never leaves half of one.

    Args:
        path: The file, or ``None`` to keep the records in memory only.
        settings: What the records depend on. A file from other settings is refused.
        identity: The separator. A file from one that computes something else is refused.
    """

    def __init__(
        self, path: str | os.PathLike | None, settings: dict[str, Any], identity: Identity
    ):
        self.path = None if path is None else Path(path)
        self.records: dict[str, dict[str, Any]] = {}
        if self.path is None:
            return
        if self.path.exists():
            self._load(self.path)
            self._check_settings(settings)
            self._check_separator(identity)
        else:
            settings = {"separator": identity.layers(), **settings}
            self.header = {"settings": settings, "outputs": identity.outputs()}
        self._save()  # An unwritable path should fail before the work, not after.

    def add(self, key: str, record: dict[str, Any]) -> None:
        self.records[key] = record
        self._save()

    def _load(self, path: Path) -> None:
        try:
            content = dict(json.loads(path.read_bytes()))
            self.records = dict(content["records"])
            self.header = {"settings": dict(content["settings"])}
            if "outputs" in content:  # Release 0.1.0 saved none.
                self.header["outputs"] = dict(content["outputs"])
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path}: not a file of saved results; choose another path") from None

    def _check_settings(self, settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            if (stored := self.header["settings"].get(name)) != value:
                advice = f"pass ridge={stored} to go on with it, " if name == "ridge" else ""
                raise self._refusal(f"{name} ({stored!r}, not {value!r})", advice)

    def _check_separator(self, identity: Identity) -> None:
        stored = self.header.get("outputs")
        outputs = identity.outputs(stored) if stored else {}
        shared = [key for key in outputs if stored and key in stored]
        for key in shared:
            if not same_outputs(self.header["outputs"][key], outputs[key]):
                what = "transform" if key.startswith(OF_TRANSFORM) else "separator"
                raise self._refusal(f"{what} (with the same seed, this one gives other outputs)")
        if shared and not identity.is_named:
            return
        saved, layers = str(self.header["settings"].get("separator")), identity.layers()
        # A family's outputs have been compared, and its layers may be written otherwise by now.
        if (saved.split()[0] != layers.split()[0]) if shared else (saved != layers):
            raise self._refusal(f"separator ({saved!r}, not {layers!r})")
        if stored is None or (stored and not shared):
            cause = "is from release 0.1.0" if stored is None else "was made on other graphs"
            warnings.warn(
                f"{self.path}: {cause}, so the separator is matched only by its name, layers and "
                f"first weights, and not by what it computes. If it may differ, use a new file",
                UserWarning,
                stacklevel=4,
            )

    def _refusal(self, what: str, advice: str = "") -> ValueError:
        return ValueError(
            f"{self.path}: holds results for another {what}; "
            f"{advice}choose another path, or delete it"
        )

    def _save(self) -> None:
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        staged = self.path.with_name(self.path.name + ".partial")
        staged.write_text(json.dumps({**self.header, "records": self.records}, indent=1))
        staged.replace(self.path)
