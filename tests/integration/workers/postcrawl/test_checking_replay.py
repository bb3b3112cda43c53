from harvester.postcrawl.qa import replay_report
from tests.integration.postcrawl.test_replay_check import BLIND_OPTIONS, HARVEST, A, holed


def test_a_worker_with_a_browser_checks_and_patches_a_harvests_run(fleet, serve):
    web, fleet.env["HARVESTER_CHECK_REPLAY"] = serve(holed()), "yes"
    # An active harvest would be started by the scheduler too.
    definition = f'{HARVEST}active = false\n[options]\ndelay = 0\nproxy = "{web.url}"\n{BLIND_OPTIONS}'
    (fleet.folder / "news.toml").write_text(definition)
    fleet.start("scheduler")
    fleet.worker("--channel", "browser")
    fleet.json("harvest", "apply", "news.toml")
    assert fleet.json("harvest", "start", "news", "--wait")["missing"] == {}
    check = replay_report.of_job(fleet.database, 1)
    assert (check["state"], check["problem"], check["pages"][0]["share"]) == ("done", None, 1)
    fleet.audit([f"{A}/", f"{A}/late.gif"])
