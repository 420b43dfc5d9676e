"""The validated experiment config and its presets."""
