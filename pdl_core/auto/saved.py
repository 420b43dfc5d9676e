"""The names under which the first release offered `pdl_core.saving`."""

from pdl_core.saving.models import FORMAT, FORMAT_VERSION, load_model, save_model

__all__ = ["FORMAT", "FORMAT_VERSION", "load_model", "save_model"]
