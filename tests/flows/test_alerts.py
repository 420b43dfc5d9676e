import numpy as np
import pandas as pd
import pytest

from tests.support.webhook import Webhook

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("remote")]


def test_good_data_then_bad_data_twice_give_one_message_and_a_check_that_stays_red(served_user):
    user = served_user
    user.env["HOOK"] = "hush-hush-hook"
    good = pd.read_csv(user.folder / "a.csv")
    bad = good.assign(target=good["target"] + np.random.default_rng(0).normal(size=len(good)))

    def night(table):
        table.to_csv(user.folder / "a.csv", index=False)
        said = "".join(user.pdlab("run", "exp.yaml"))
        page = (user.home / "experiments/exp/report/index.html").read_text()
        check = user.start("status", "exp", "--check")
        status = check.communicate()[0]
        shown = {"against the accepted baseline" in text for text in (said, page, status)}
        return len(webhook.messages), check.returncode, shown

    with Webhook() as webhook:
        user.configure(
            data=["a.csv"], methods=["plain", "pdr"], alerts={"notify": [webhook.address + "/${HOOK}"]}
        )
        assert [night(table) for table in (good, bad, bad)] == [
            (0, 0, {False}),
            (1, 1, {True}),
            (1, 1, {True}),
        ]
        assert "2 regressions" in webhook.messages[0]["title"]
        assert "report/index.html" in webhook.messages[0]["message"]
        user.pdlab("status", "exp", "--accept", "--check")

        (user.folder / "a.csv").unlink()
        user.pdlab("run", "exp.yaml", status=2)
        assert "a.csv" in webhook.messages[1]["message"]
        assert "The last run stopped" in user.pdlab("status", "exp", "--check", status=1)[0]
        assert user.files_with("hush-hush-hook") == user.files_with(webhook.address) == []
