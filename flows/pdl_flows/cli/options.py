"""The arguments that several commands share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdl_core.errors import InputError
from pdl_tasks.home import Home
from pdl_tasks.redaction import remember_config

if TYPE_CHECKING:
    from pdl_conf import Config
    from pdl_tasks.store import Experiment

HomeOption = Annotated[
    str | None,
    typer.Option(
        "--home",
        metavar="FOLDER",
        help="The folder, or s3://BUCKET/PREFIX, for results and caches (default: PDLAB_HOME, or ./pdlab-home).",
    ),
]


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def one_target(targets: list[str] | None) -> str | None:
    """The value of ``--target``, which is declared as a list so that a second one does not pass unseen."""
    if not targets:
        return None
    first, *others = dict.fromkeys(targets)
    if others:
        raise InputError(
            f"--target names both {first!r} and {others[0]!r}, and a model predicts one column. "
            "Give one; to keep the other out of the features, add ::drop=COLUMN to the table's name"
        )
    return first


@dataclass(frozen=True)
class RunArguments:
    config: Annotated[
        str | None,
        typer.Argument(metavar="[PRESET | CONFIG.yaml]", help="A preset or a config file (default: demo)."),
    ] = None
    data: Annotated[
        list[str] | None,
        option(
            "--data",
            "SOURCE",
            "The data: a file, a folder, openml:ID, task:ID, pmlb:NAME, feynman:NAME or suite:NAME; repeatable. "
            "Options may follow, as in sales.csv::drop=note.",
        ),
    ] = None
    target: Annotated[list[str] | None, option("--target", "COLUMN", "The column to predict.")] = None
    models: Annotated[
        list[str] | None,
        option(
            "--model",
            "NAME",
            "A model to compare, such as ExtraTrees, DNNR or package.module:Class; repeatable.",
        ),
    ] = None
    methods: Annotated[
        list[str] | None,
        option(
            "--method",
            "NAME",
            "How to use each model; repeatable. plain uses it as it is, pdr trains it on pairs of rows, "
            "and pdr-NAME adds a weighting, as in pdr-L2. With the ending -full, no rows are set aside for validation.",
        ),
    ] = None
    folds: Annotated[int | None, option("--folds", "K", "Folds of each cross-validation.")] = None
    repeats: Annotated[int | None, option("--repeats", "R", "How often to repeat the cross-validation.")] = (
        None
    )
    seed: Annotated[int | None, option("--seed", "S", "The seed of the splits and the models.")] = None
    workers: Annotated[
        int | None, option("--workers", "N", "Folds to run at once (default: one a core).")
    ] = None
    scheduler: Annotated[
        str | None,
        option(
            "--scheduler",
            "ADDRESS",
            "Run the folds on the workers of this Dask scheduler, such as tcp://HOST:8786.",
        ),
    ] = None
    name: Annotated[
        str | None, option("--name", "NAME", "The experiment's name (default: the config's).")
    ] = None
    budget: Annotated[
        str | None,
        option(
            "--budget",
            "TIME",
            "Stop after this long, such as 90s, 30m or 2h, and report on what is done. "
            "The next run goes on from there.",
        ),
    ] = None
    home: HomeOption = None

    def load(self) -> "tuple[Config, Experiment]":
        from pdl_conf import load_config

        flags = {key: value for key, value in self.flow_parameters().items() if key != "home"}
        config = load_config(**flags, on_read=remember_config)

        from pdl_tasks.store import Experiment

        experiment = Experiment(Home.at(self.home), config.name)
        experiment.check_format()
        return config, experiment

    def check(self) -> "tuple[Config, Experiment]":
        """Refuse bad input before anything starts."""
        config, experiment = self.load()

        from pdl_tasks.planning.datasets import check_user_files

        check_user_files(config, experiment)
        return config, experiment

    def flow_parameters(self) -> dict[str, Any]:
        return asdict(self) | {"target": one_target(self.target), "home": Home.at(self.home).address}


def with_run_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of ``RunArguments`` in place of the command's first parameter."""
    shared = inspect.signature(RunArguments).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def wrapper(**values: Any) -> None:
        command(RunArguments(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*shared.values(), *own]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
