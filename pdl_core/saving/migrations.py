"""Bringing a saved model of an older format to the current one, a version at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdl_core.data import Schema, TableEncoder
from pdl_core.data.column import Column
from pdl_core.data.kinds import KINDS
from pdl_core.errors import InputError
from pdl_core.saving.state import floats, nest, pack_json, part

Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


def migrate(manifest: Manifest, arrays: Arrays) -> None:
    """Change both in place. The model predicts as it did, with the same intervals."""
    for step in (_from_version_1, _from_version_2)[int(manifest["format_version"]) - 1 :]:
        step(manifest, arrays)


def migrate_dnnr(header: dict[str, Any], arrays: Arrays) -> None:
    """The same for DNNR's own state. Version 1 had no wild cells, and version 2 left their rows out."""
    if header["version"] < 3:
        wild = {row for row, *_ in header.setdefault("wild_cells", [])}
        arrays["rows"] = np.setdiff1d(np.arange(len(arrays["y"]) + len(wild)), list(wild))
        header["codes"] = []


def _from_version_1(manifest: Manifest, arrays: Arrays) -> None:
    """Version 1 held only Auto, which had no limits, did not calibrate differences, and widened no interval."""
    header = manifest["model"]
    encoder = TableEncoder.from_state(header["encoder"])
    if manifest["schema"] is not None:
        schema = _merged(encoder.schema_, Schema.from_dict(manifest["schema"]))
        encoder = TableEncoder.from_state(encoder.get_state() | {"schema": schema.to_dict()})
    # Its training rows are the pair member's shuffled anchors.
    order, (centre, scale) = np.argsort(arrays["pdr/rows"]), floats(arrays, "target", 2)
    X, y = arrays["pdr/X"][order], centre + scale * arrays["pdr/y"][order]
    numbers = X[:, : len(encoder.scale_)]
    arrays |= {
        "training/table": X,
        "training/y": y,
        "reach/ranges": np.array([numbers.min(axis=0), numbers.max(axis=0), np.zeros(numbers.shape[1])]),
        "reach/far": np.array([np.finfo(float).max]),
    }
    manifest["estimator"] = "AutoDifferenceRegressor"
    header |= {
        "version": 1,
        "encoder": encoder.get_state(),
        "training": {"wild_cells": [], "complete": [False] * numbers.shape[1]},
    }
    manifest["model"] = {"target_limits": None, "noise_floor": None, "notices": []} | header


def _merged(learned: Schema, source: Schema) -> Schema:
    """``source``, with the levels and ranges that an encoder learned from its dataset's ``X``."""
    known = {column.name: column for column in learned.features}
    shapes = [
        [(column.name, KINDS[column.role].one_hot) for column in one.features] for one in (learned, source)
    ]
    if shapes[0] != shapes[1]:
        raise InputError("the schema's features are not those that the model was fitted on")

    def merge(column: Column) -> Column:
        if (own := known.get(column.name)) is None:
            return column
        return replace(
            column, levels=own.levels or column.levels, span=own.span, exact=own.exact, rdkit=own.rdkit
        )

    return replace(source, columns=tuple(map(merge, source.columns)))


def _from_version_2(manifest: Manifest, arrays: Arrays) -> None:
    """Version 2 had `ArmRegressor`, which kept no training rows, where there now is `ConformalRegressor`."""
    header = manifest["model"]
    if manifest["estimator"] == "AutoDifferenceRegressor":
        if "training" not in header:  # a model of version 1 that was loaded and saved again
            manifest["schema"] = None
            _from_version_1(manifest, arrays)
            header = manifest["model"]
        header |= {"loss": "absolute_error", "chosen_loss": "absolute_error"}
        header["least_widening"] = float(header.pop("version") == 2)
        header["training"]["codes"] = []
        rows, left_out = (
            np.arange(len(arrays["training/y"])),
            [row for row, *_ in header["training"]["wild_cells"]],
        )
        arrays |= {
            "by_votes": np.array(False),
            "line": np.array([1.0, 0.0]),
            "training/fit_y": arrays["training/y"],
            "training/kept": ~np.isin(rows, left_out),
            "training/names": pack_json([f"position {row}" for row in rows]),
        }
    elif manifest["estimator"] == "ArmRegressor":
        manifest["estimator"] = "ConformalRegressor"
        header |= {"target_scaling": header.pop("target"), "target_limits": header["limits"], "levels": None}
        header |= {"drop_wild": False, "least_widening": 0.0, "noise_floor": None}
        predictions, usual_error = arrays["cv_predictions"], arrays["calibration/mix"][0]
        arrays["target"] = np.r_[arrays.pop("centre"), arrays.pop("spread")]
        arrays["cv_estimates"] = np.array([predictions, np.full(len(predictions), usual_error)])
    if header is not None:
        header |= {"has_cv_estimates": "cv_estimates" in arrays, "cv_interval": None}
    arrays |= nest("range", part("reach", arrays))
