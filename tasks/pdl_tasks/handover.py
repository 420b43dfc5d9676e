"""Exporting an experiment as one file, and importing such a file, alone or as a share of an experiment."""

import shutil
import tempfile
from pathlib import Path

from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_tasks.archive import DAMAGE, files_in, pack, unpack
from pdl_tasks.history.last_run import last_run_file
from pdl_tasks.history.record import adopt_earlier_runs
from pdl_tasks.history.state import read_state
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.store.folds import merge_file
from pdl_tasks.versions import changed_libraries


def export_experiment(experiment: Experiment, out: Path) -> None:
    """Write its results, history, record and report. The data and this home's schedule are not included."""
    experiment.manifest()  # refuses an unknown name
    if out.is_dir() or out.resolve().is_relative_to(experiment.home.experiments):
        raise InputError(f"--out {out} must be a file outside {experiment.home.experiments}")
    names = [
        name for name in files_in(experiment.folder) if experiment.folder / name != last_run_file(experiment)
    ]
    with atomic_path(out) as scratch, scratch.open("wb") as file:
        pack(experiment.folder, names, file)


def import_experiment(file: Path, home: Home, name: str | None = None) -> tuple[Experiment, bool]:
    """Add an exported experiment to the home. Returns it, and whether it was merged into one of its name.

    A merge adds the datasets, models, methods and folds that the home's experiment lacks. That experiment keeps
    its results, history and record. Nothing changes unless the whole file is sound and the two agree.
    """
    if not file.is_file():
        raise InputError(f"{file} is not a file")
    with tempfile.TemporaryDirectory(prefix=".import-", dir=home.create().root) as scratch:
        share = Experiment(Home(Path(scratch)), "share")
        try:
            with file.open("rb") as stream:
                exported_name, _ = unpack(stream, share.folder)
            theirs = Manifest.model_validate_json((share.folder / "plan.json").read_bytes())
        except InputError as error:
            raise InputError(f"cannot import {file}: {error}") from error
        except (*DAMAGE, FileNotFoundError, FileExistsError, IsADirectoryError) as error:
            raise InputError(f"{file} is damaged, or was not written by pdlab experiments export") from error
        share.check_format()
        read_state(share)
        _check_keys(theirs, file)
        experiment = Experiment(home, name or exported_name)
        with experiment.held():
            if is_merged := (experiment.folder / "plan.json").exists():
                _merge(share, experiment, _united(experiment.manifest(), theirs))
            else:
                for path in sorted(files_in(share.folder), key="plan.json".__eq__):  # the plan last
                    _move(share.folder / path, experiment.folder / path)
    return experiment, is_merged


def _check_keys(manifest: Manifest, file: Path) -> None:
    """Keys become the names of folders."""
    keys = [
        key for unit in manifest.units for key in (unit.key, *(spec.fit for spec in unit.methods.values()))
    ]
    if not all(key.isalnum() for key in keys if key is not None):
        raise InputError(f"{file} is damaged: its plan holds a key that is no hash")


def _merge(share: Experiment, experiment: Experiment, manifest: Manifest) -> None:
    for path in files_in(share.folder):
        source, target = share.folder / path, experiment.folder / path
        if path.startswith(("folds/", "anchors/")) and not target.exists():
            _move(source, target)
        elif path.startswith("folds/"):
            merge_file(source, target)
    adopt_earlier_runs(experiment)
    experiment.write_plan(manifest)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _united(ours: Manifest, theirs: Manifest) -> Manifest:
    """The plan of both. One name must not stand for two things."""

    def refuse(what: str) -> InputError:
        return InputError(
            f"the two experiments differ in {what}, and cannot be merged: import with another --name"
        )

    for key, value in ours.protocol.items():
        if key != "repeats" and theirs.protocol.get(key, value) != value:
            raise refuse(f"protocol.{key}")
    united = ours.model_copy(deep=True)
    united.repeats = united.protocol["repeats"] = max(ours.repeats, theirs.repeats)
    for name, record in theirs.datasets.items():
        known = united.datasets.get(name)
        if known is None or known.fingerprint is None:
            united.datasets[name] = record
        elif record.fingerprint not in (None, known.fingerprint):
            raise refuse(f"the data of {name}")
    units = {(unit.dataset, unit.model): unit for unit in united.units if unit.key}
    models = {unit.model: (unit.params, unit.source) for unit in ours.units}
    methods = {(unit.model, name): spec.key for unit in ours.units for name, spec in unit.methods.items()}
    for unit in filter(lambda unit: unit.key, theirs.units):
        same = units.setdefault((unit.dataset, unit.model), unit)
        if same.key != unit.key or models.get(unit.model) not in (None, (unit.params, unit.source)):
            raise refuse(f"the settings of {unit.model}")
        for name, spec in unit.methods.items():
            if methods.get((unit.model, name), spec.key) != spec.key:
                raise refuse(f"the settings of {name}")
            same.methods.setdefault(name, spec)
            if changed := changed_libraries(unit.versions_of(name), same.versions_of(name)):
                raise refuse(f"the version of {changed[0]}")
    for unit in [*ours.units, *theirs.units]:
        if united.datasets[unit.dataset].fingerprint is None:  # neither could load it
            units.setdefault((unit.dataset, unit.model), unit)
    united.units = list(units.values())
    return united
