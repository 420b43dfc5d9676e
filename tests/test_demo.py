from pdl_conf import load_config
from pdl_core.data import DataSpec, expand, load
from pdl_core.data.sources import find_members
from pdl_core.evaluation.methods import default_methods
from pdl_core.stats.signed_rank import fewest_datasets


def test_the_demo_has_enough_small_datasets_to_test_every_pair_of_its_arms(tmp_path):
    demo = load_config("demo")
    assert set(demo.methods) >= {*default_methods(), "pdr-local"}
    n_arms = sum(len(demo.methods_of(model)) for model in demo.models)
    members, specs = find_members(DataSpec("suite:demo"), None), expand(DataSpec("suite:demo"))
    assert len(members) >= fewest_datasets(n_arms * (n_arms - 1) // 2, 0.05) + 3
    for member, spec in zip(members, specs, strict=True):
        assert load(spec, tmp_path).X.shape == (member.rows, member.features)
        assert 50 <= member.rows <= 150
