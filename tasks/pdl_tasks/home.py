"""Where everything lives under ``--home``."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    """The folder that holds the stores, reports and caches."""

    root: Path

    @classmethod
    def at(cls, folder: Path | str | None) -> "Home":
        """The given folder, else ``PDLAB_HOME``, else ``./pdlab-home``."""
        return cls(Path(folder or os.environ.get("PDLAB_HOME") or "pdlab-home").expanduser().resolve())

    @property
    def data_cache(self) -> Path:
        return self.root / "data"
