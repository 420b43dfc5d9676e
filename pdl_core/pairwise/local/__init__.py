"""Local pairs: PDR that learns from neighbours and predicts from near anchors, at a cost linear in the rows."""

from pdl_core.pairwise.local.model import LocalPairs

__all__ = ["LocalPairs"]
