from pathlib import Path

import pytest

from pdl_conf import load_config, preset_names
from pdl_core.errors import InputError

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").rglob("*.yaml"))


@pytest.fixture
def config(tmp_path):
    def load(text, **flags):
        (tmp_path / "mine.yaml").write_text(text)
        return load_config(tmp_path / "mine.yaml", **flags)

    return load


@pytest.mark.parametrize("name", [*preset_names(), *EXAMPLES], ids=lambda name: Path(name).stem)
def test_presets_and_examples_load_under_their_own_name(name):
    if str(name).endswith("-tuned"):
        for library in ("catboost", "lightgbm", "xgboost", "pytorch_tabnet"):
            pytest.importorskip(library)
    assert load_config(name).name == Path(name).stem


def test_the_paper_preset_is_the_papers_grid():
    paper = load_config("wpdl-paper")
    assert len(paper.models) == 7
    assert (paper.protocol.folds, paper.protocol.repeats, paper.protocol.seed) == (5, 5, 11)
    assert len(paper.methods_of(paper.models[0])) == 16
    assert paper.protocol.replicates == "apart"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles: [KNN]", "'modles'; did you mean 'models'"),
        ("protocol: {fold: 3}", "in protocol 'fold'; did you mean 'folds'"),
        ("data: [{source: a.csv, taget: y}]", "'taget'; did you mean 'target'"),
        ("cluster: {tls: {cafile: a, cert: b}}", "did you mean 'ca_file'"),
        ("analysis: {alfa: 0.1}", "did you mean 'alpha'"),
        ("analysis: {metric: nmea}", "did you mean 'nmae'"),
        ("models: [RandomForrest]", "did you mean 'RandomForest'"),
        ("models: [{name: KNN, params: {n_neighbours: 3}}]", "did you mean 'n_neighbors'"),
        ("models: [{name: KNN, grid: {wieghts: [uniform]}}]", "did you mean 'weights'"),
        ("models: [KNN, {name: KNN, params: {p: 1}}]", "give each a label"),
        ("models: ['nowhere.at_all:Model']", "cannot be imported"),
        ("models: [Ridge]\nengine: native", "'Ridge' cannot be used.*native"),
        ("methods: [pdr-l2]", "did you mean 'pdr-L2'"),
        ("methods: [L2]", "did you mean 'pdr-L2'"),
        ("weightings: {KDL: {}}", "did you mean 'KLD'"),
        ("models: [KNN]\nmethods: [pdr]", "takes no pair wrapper"),
        ("protocol: {folds: 1}", "protocol.folds: input should be greater than or equal to 2"),
        ("max_pairs: lots", "max_pairs"),
        ("name: ../elsewhere", "cannot name an experiment"),
        ("cluster: {workers: 2, scheduler: 'tcp://127.0.0.1:1'}", "has its own workers"),
        ("models: [KNN]\nmodels: [Ridge]", "line 3: 'models' is given twice"),
        ("models: [KNN", "line 2"),
    ],
)
def test_a_mistake_is_refused_in_one_line(config, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        config(f"extends: demo\n{text}")
    assert "\n" not in str(refusal.value)


def test_an_unknown_preset_or_file_is_refused():
    with pytest.raises(InputError, match="did you mean 'wpdl-paper'"):
        load_config("wpdl-papre")
    with pytest.raises(InputError, match="does not exist"):
        load_config("absent.yaml")


def test_a_config_cannot_extend_itself(config):
    with pytest.raises(InputError, match="extends itself"):
        config("extends: mine.yaml")


def test_flags_replace_lists_and_leave_the_rest(config):
    text = "extends: dnnr-feynman\nmodels: [{name: Ridge, label: strong, params: {alpha: 1e3}}, KNN]"
    changed = config(text, models=["strong"], data=["friedman1"], folds=3)
    assert [(m.title, m.params) for m in changed.models] == [("strong", {"alpha": 1000.0})]
    assert [spec.source for spec in changed.data] == ["friedman1"]
    assert (changed.protocol.folds, changed.protocol.holdout, changed.protocol.repeats) == (3, None, 1)


def test_a_path_is_found_beside_the_config(config, tmp_path):
    (tmp_path / "table.csv").touch()
    assert config("data: table.csv\nmodels: KNN").data[0].source == str(tmp_path / "table.csv")


def test_a_model_without_pairs_runs_the_plain_methods_only():
    demo = load_config()
    assert [method.name for method in demo.methods_of(demo.models[1])] == ["plain", "plain-full"]


def test_a_named_weighting_joins_the_methods_of_an_extended_config(config):
    loaded = config("extends: demo\nweightings: {strong: {use: L2, l2: 5}}")
    assert loaded.methods == [*load_config().methods, "pdr-strong"]
    assert "pdr-local" in loaded.methods and "pdr-local" not in load_config(data=["friedman1"]).methods


SECRET = "hunter2secret"


def test_alert_addresses_stay_as_written_and_out_of_every_dump(config):
    loaded = config(f"extends: demo\nalerts: {{notify: ['json://a:{SECRET}@127.0.0.1/', '${{HOOK}}']}}")
    assert loaded.alerts.notify == [f"json://a:{SECRET}@127.0.0.1/", "${HOOK}"]
    assert loaded.alerts.worse_by == 0.1
    assert SECRET not in f"{loaded!r} {loaded} {loaded.model_dump_json()}"


@pytest.mark.parametrize(
    "alerts",
    [
        "{notify: [json://SECRET/], worse_by: -1}",
        "{notify: json://a/, json://SECRET/}",
        "{notify: {json://SECRET/: 1}}",
        "[json://SECRET/]",
        "{notify: ['json://SECRET/}",
    ],
)
def test_a_mistake_beside_an_address_does_not_show_it(config, alerts):
    with pytest.raises(InputError) as refusal:
        config(f"extends: demo\nalerts: {alerts.replace('SECRET', SECRET)}")
    assert SECRET not in str(refusal.value)


def nested_aliases(template):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {template.format(', '.join([f'*a{n - 1}'] * 9))}\n" for n in range(1, 12)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: &a [*a]", "line 1: the alias .a refers to itself"),
        ("models: [{name: KNN, params: &a {p: [{q: *a}]}}]", "refers to itself"),
        ("protocol: &a {<<: *a}", "refers to itself"),
        (nested_aliases("[{}]"), "nested aliases"),
        (nested_aliases("{{<<: [{}]}}"), "nested aliases"),
        ("models: " + "[" * 2000 + "]" * 2000, "nested more than"),
    ],
    ids=["self", "self-deep", "self-merge", "lists", "merges", "brackets"],
)
def test_yaml_without_end_is_refused(config, text, message):
    with pytest.raises(InputError, match=message):
        config(text)


def test_ordinary_aliases_and_merges_work(config):
    loaded = config(
        "extends: demo\nmodels:\n"
        "- {name: ExtraTrees, params: &few {n_estimators: 5}}\n"
        "- {name: RandomForest, params: &more {<<: *few, max_depth: 3}}\n"
        "- {name: GradientBoosting, params: *more}"
    )
    assert loaded.models[2].params == {"n_estimators": 5, "max_depth": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: old.yaml\nweightings: {new: 'v2/idea.py:f'}", "would both be the module idea"),
        ("extends: demo\nweightings: {a: 'v1/idea.py:f', b: 'v2/idea.py:f'}", "b: .* would both be"),
        ("extends: demo\nmodule_folders: v1\nweightings: {b: 'v2/idea.py:f'}", "would both be"),
        ("extends: old.yaml\nweightings: {new: 'v3/idea.py:f'}", "new: .*idea.py does not exist"),
    ],
)
def test_a_weighting_named_by_its_file_is_never_taken_from_another(config, tmp_path, text, message):
    for version in ("v1", "v2"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "idea.py").write_text("def f(evidence): ...")
    (tmp_path / "old.yaml").write_text("extends: demo\nweightings: {old: 'v1/idea.py:f'}")
    with pytest.raises(InputError, match=message):
        config(text)
