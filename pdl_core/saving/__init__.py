"""One archive format for every estimator. Each supplies its own ``get_state`` and ``from_state``."""

from typing import TYPE_CHECKING

from pdl_core.lazy import lazy_getattr

if TYPE_CHECKING:
    from pdl_core.saving.models import is_model_file, load_model, save_model

__all__ = ["is_model_file", "load_model", "save_model"]

__getattr__ = lazy_getattr(__name__, is_model_file="models", load_model="models", save_model="models")
