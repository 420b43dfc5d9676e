"""Local pairs: PDR that learns from neighbours and asks near anchors, so that it grows with the rows."""

from pdl_core.pairwise.local.model import LocalPairs

__all__ = ["LocalPairs"]
