"""The validated experiment config and its presets."""

from pdl_conf.loading import load_config, preset_names
from pdl_conf.schema import Config

__all__ = ["Config", "load_config", "preset_names"]
