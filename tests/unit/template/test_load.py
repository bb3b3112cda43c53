import pytest

from harvester import InputError
from harvester.template import load

TEXT = 'description = "Blå"\n[politeness]\ndelay = "1.5s"\n[quota.domain]\nbytes = "2MB"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, encoding, line_end):
    (path := tmp_path / "mine.toml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    template = load.load(path)
    assert template.description == "Blå"
    assert template.politeness.delay == 1.5
    assert template.quota.domain.bytes == 2_000_000
    assert template.scope == load.load().scope


def test_settings_lie_over_a_file_which_lies_over_the_one_it_extends(tmp_path):
    (tmp_path / "base.toml").write_text(TEXT)
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\npoliteness.delay = 2\nscope.max_hops = 2')
    template = load.load(tmp_path / "mine.toml", {"scope.max_hops": "3"})
    assert template.description == "Blå"
    assert template.politeness.delay == 2
    assert template.scope.max_hops == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n", "is empty"),
        ("[scope", "not valid TOML"),
        ("max_hops = 3", "max_hops: there is no such key; did you mean scope.max_hops?"),
        ("scope = 3", "scope: is a table"),
        ("scope.max_hops = -1", "scope.max_hops: "),
        ("scope.traps = ['a', '(b']", "scope.traps[2]: "),
        ("scope.rules = [{accept = 'url-matches'}]", "scope.rules[1]: url-matches needs patterns"),
        ("limits.bytes = '3 apples'", "limits.bytes: "),
        ("limits.time = nan", "limits.time: "),
        ("politeness.min_delay = 99", "min_delay (99 s) is above max_delay"),
        ('http.user_agent = "a\\r\\nX: 1"', "http.user_agent: "),
        ("http.proxy = 'socks5://a.test'", "http.proxy: only http://"),
        ("warc.prefix = '../up'", "warc.prefix: "),
        ("extends = 'mine.toml'", "in a circle"),
    ],
)
def test_a_fault_is_one_line_that_names_the_file_and_the_key(tmp_path, text, said):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load.load(path)
    [line] = str(raised.value).splitlines()
    assert said in line
    assert "mine.toml" in line


def test_a_stored_template_reads_back_as_itself_and_takes_defaults_for_newer_keys():
    template = load.load(None, {"limits.time": "1h30m", "politeness.domains.cdn.test.delay": 0})
    stored = load.to_stored(template)
    del stored["warc"]["operator"]
    assert load.from_stored(stored) == template


def test_only_our_own_templates_render_unasked(saved):
    assert load.load().browser.enabled == "auto"
    for source in ("default_orderxml", "frontpages", saved("project.url http://a.test/\n")):
        assert not load.load(source).may_render
        assert load.load(source, {"browser.enabled": "auto"}).may_render
    with pytest.raises(InputError, match='true, false or "auto"'):
        load.load(None, {"browser.enabled": "sometimes"})
