from tests.support import archive
from tests.support.crawling import wait_until


def test_a_fleet_harvests_an_ftp_server_with_a_login_and_then_finds_it_unchanged(fleet, serve_ftp):
    ftp = serve_ftp({"a b.txt": b"1", "old/c": b"2"}, users={"ann": "s3cret"})
    (template := fleet.folder / "ftp.toml").write_text(
        f'[[logins]]\nhost = "{ftp.url}"\nuser = "ann"\npassword = "s3cret"\n'
    )
    fleet.start("scheduler")
    fleet.worker()
    for _ in range(2):
        fleet.finished(fleet.json("submit", "--delay", 0, "--template", template, ftp.url)["harvest"])
        wait_until(lambda: not fleet.rows("SELECT id FROM files WHERE state <> 'stored'"))
    fleet.audit(2 * [ftp.url + path for path in ("/", "/a%20b.txt", "/old/", "/old/c")])
    records = archive.read(fleet.archive)
    assert sorted(record.type for record in archive.captures(records)) == 4 * ["resource"] + 4 * ["revisit"]
    assert not [record for record in records if b"s3cret" in record.block]
    assert not [process for process in fleet.processes if "s3cret" in process.output]
    assert fleet.json("verify")["faults"] == []
