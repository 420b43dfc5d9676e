"""The state helpers' former home."""

from pdl_core.saving.state import State, floats, nest, part

__all__ = ["State", "floats", "nest", "part"]
