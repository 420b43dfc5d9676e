"""The steps of ``pdlab fit``."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdl_core.auto import AutoDifferenceRegressor
from pdl_core.data import Dataset, DataSpec, load
from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_core.saving.learners import ANY_MODULE, trusting
from pdl_core.saving.models import is_model_file, needed_modules, save_model
from pdl_flows.cli.fit_summary import print_summary
from pdl_flows.cli.progress import working
from pdl_flows.cli.tables import check_output
from pdl_flows.terminal import notice, say
from pdl_tasks.analysis.fit import FitAnalysis
from pdl_tasks.home import Home

if TYPE_CHECKING:
    from pdl_tasks.arms import ChosenArm

EXAMPLE_ROWS = 3


@dataclass(frozen=True)
class FitJob:
    """One table on its way to a model file. Whatever can be refused is refused before the fit."""

    file: str
    out: Path
    report: Path | None
    home: Home
    settings: dict[str, Any]

    def check_outputs(self) -> None:
        out, report = self.out, self.report
        check_output(out, self.file)
        if out.exists() and out.stat().st_size and not is_model_file(out):
            raise InputError(
                f"--out {out} would overwrite a file that is not a pdlab model; give another name"
            )
        if report is not None:
            from pdl_tasks.report import check_fit_report_path

            if report.resolve() == out.resolve():
                raise InputError(f"--report and --out both name {out}; give the report another name")
            check_output(report, self.file, flag="--report")
            check_fit_report_path(report)

    def choose(
        self, spec: DataSpec, origin: str | None, model: str | None, method: str | None, tune: int | None
    ) -> "tuple[Dataset, ChosenArm | None]":
        """The table, and the model and method if they are not simply Auto."""
        if tune is not None and (origin is not None or (model is None and method is None)):
            raise InputError(
                "--tune goes with --model: Auto needs no tuning, and --from tunes as its experiment did"
            )
        if origin is None and model is None and method is None:
            return self._load(spec), None
        from pdl_tasks.arms import ArmSource, named_arm
        from pdl_tasks.store import Experiment

        if origin is None:
            choice = named_arm(model, method, tune)
            return self._load(spec), choice
        source = ArmSource(Experiment(self.home, origin))
        dataset = self._load(source.spec(spec))
        choice = source.best(dataset, model, method)
        for sentence in choice.sentences:
            say(sentence)
        return dataset, choice

    def fit(self, dataset: Dataset, choice: "ChosenArm | None", seed: int | None, n_jobs: int) -> FitAnalysis:
        """Fit the model and save it."""
        model = (
            AutoDifferenceRegressor(n_jobs, seed or 0) if choice is None else choice.regressor(seed, n_jobs)
        )
        name, schema = choice.name if choice else "Auto", dataset.schema
        if "loss" in self.settings and not isinstance(model, AutoDifferenceRegressor):
            raise InputError(f"--loss is for Auto; {name} has a loss of its own")
        model.set_params(**self.settings)
        rows, features = count(len(dataset.y), "row"), count(dataset.X.shape[1], "feature")
        say(f"Fitting {name} to predict {dataset.target!r} from {rows} and {features}.")
        with working("Fitting") as work, trusting(ANY_MODULE):  # The user has named whatever code it has.
            model.fit(
                dataset.X,
                dataset.y,
                dataset.groups,
                times=dataset.times,
                pending=schema.show(dataset.pending),
                schema=schema,
                repeat_folds=True,
                progress=work,
                name_row=dataset.row_name,
                to_be_saved=True,
            )
            work.begin("Saving")
            save_model(model, self.out, trust=ANY_MODULE)
        return FitAnalysis(model, dataset, name)

    def describe(self, fit: FitAnalysis) -> None:
        """Write the page, if one was asked for, and then print the summary."""
        if self.report is not None:
            from pdl_tasks.report import write_fit_report

            with working("Writing the report"):
                write_fit_report(self.report, fit)
        with working("Measuring the errors and effects"):
            print_summary(fit)
        say(f"Saved {self.out}.")
        if needed := needed_modules(self.out):
            flags = " ".join(f"--trust {shlex.quote(module)}" for module in needed)
            notice(
                f"The model names code that its file does not hold. To load it, give pdlab predict {flags}."
            )
        if self.report is not None:
            say(f"Report: {self.report}")

    def log(
        self, fit: FitAnalysis, choice: "ChosenArm | None", experiment: str, register: str | None
    ) -> None:
        """Log the saved model to MLflow, and register it."""
        from pdl_tasks.tracking.pyfunc import Logging

        dataset = fit.dataset
        example = dataset.schema.show(
            dataset.X.loc[dataset.X.isna().sum(axis=1).nsmallest(EXAMPLE_ROWS).index]
        )
        tags = {"target": dataset.target, **(choice.tags if choice else {"model": "Auto"})}
        params, sources = (choice.params | fit.tuned, choice.sources) if choice else ({}, {})
        logging = Logging(
            self.out, self.home, needed_modules(self.out), example, tags, params, sources, dataset
        )
        with working("Logging to MLflow"):
            logged, registered = logging.run(experiment, register)
        say(f"Logged to MLflow as {logged}")
        if registered is not None:
            say(f"Registered as {registered}")

    def _load(self, spec: DataSpec) -> Dataset:
        with working("Reading"):
            dataset = load(spec, self.home.data_cache)
        for text in dataset.notices:
            notice(text)
        if dataset.split_kind == "given":
            notice("The table's own split is for pdlab run. Here all rows are fitted, and held out in turn.")
        return dataset


def read_settings(
    snap: bool, limits: str | None, replicates: str | None, keep_wild: bool, loss: str | None
) -> dict[str, Any]:
    """The estimator's parameters for those flags that were given."""
    settings: dict[str, Any] = {
        name: False for name, off in (("snap", not snap), ("drop_wild", keep_wild)) if off
    }
    settings |= {
        name: text for name, text in (("replicates", replicates), ("loss", loss)) if text is not None
    }
    if limits is not None:
        settings["limits"] = _read_limits(limits)
    return settings


def _read_limits(text: str) -> Any:
    if text.lower() in ("none", "auto"):
        return {"none": None, "auto": "auto"}[text.lower()]
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise InputError(f"--limits takes LOW:HIGH, as in 0:100 or 0:, or else none; not {text!r}") from None
    return low, high
