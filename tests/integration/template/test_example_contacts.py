"""Stock templates come with example addresses, which must not reach site owners."""

import pytest

from harvester.planning.jobs.lifecycle import forbidden_changes
from harvester.template import load, trees
from harvester.template.contacts import without_examples
from harvester.template.formats import Reader
from tests.support.samples.heritrix import bean, beans, order, table

AGENT = "Mozilla/5.0 (compatible; heritrix/1.12.1{})"
STOCK = {
    "order.xml": (AGENT.format(" +http://my_website.com/my_infopage.html"), "my_email@my_website.com"),
    "crawler-beans": (AGENT.format(" +http://netarkivet.dk/webcrawler/"), "info@netarkivet.dk"),
}


def file_of(format_, user_agent, sender):
    if format_ == "order.xml":
        headers = f'<string name="user-agent">{user_agent}</string><string name="from">{sender}</string>'
        return order(table("http-headers", headers))
    return beans(bean("CrawlMetadata", userAgentTemplate=user_agent, operatorFrom=sender))


@pytest.mark.parametrize(
    ("user_agent", "cleaned"),
    [
        (AGENT.format(" ++http://my_website.com/my_infopage.html"), AGENT.format("")),
        (AGENT.format(" +PROJECT_URL_HERE"), AGENT.format("")),
        (AGENT.format(" +[see override above]"), AGENT.format("")),
        (AGENT.format(" +ENTER_AN_HTTP(S)://_URL_WITH_CONTACT_INFO_AFFECTED_BY_YOUR_CRAWL"), AGENT.format("")),
        ("bot/1 (+http://my_website.com/) like Gecko", "bot/1 like Gecko"),
        ("bot/1 (my_email@my_website.com; +http://lib.test/)", "bot/1 (+http://lib.test/)"),
        ("http://my_website.com/", "Mozilla/5.0 (compatible)"),
        ("bot/1  () +https://netarkivet.dk/webcrawler/", "bot/1  () +https://netarkivet.dk/webcrawler/"),
    ],
)
def test_only_the_example_is_taken_out_of_a_user_agent(user_agent, cleaned):
    assert without_examples(user_agent, "us@lib.test") == (cleaned, "us@lib.test")


@pytest.mark.parametrize("format_", STOCK)
def test_a_crawl_with_a_stock_template_sends_no_example_address(crawl, serve, tmp_path, format_):
    (path := tmp_path / "stock.xml").write_text(file_of(format_, *STOCK[format_]))
    crawl("http://a.test/", via=(web := serve({"/": "here"})), template=path)
    assert {(hit.headers["user-agent"], hit.headers.get("from")) for hit in web.hits} == {(AGENT.format(""), None)}


@pytest.mark.parametrize("format_", STOCK)
def test_an_example_address_counts_as_no_contact_and_is_reported(format_):
    user_agent, sender = STOCK[format_]
    template, _, findings = Reader().of_bytes(file_of(format_, user_agent, sender).encode(), "stock.xml", None)
    assert not template.http.has_contact
    assert [finding.verdict for finding in findings if "example's address" in finding.text] == ["unsupported"] * 2
    assert load.changed(template, {"http.contact": "info@netarkivet.dk"}).http.has_contact

    half_edited = file_of(format_, "bot/1 (+http://lib.test/)", sender)
    assert Reader().of_bytes(half_edited.encode(), "stock.xml", None).template.http.contact == ""


@pytest.mark.parametrize("format_", STOCK)
def test_a_job_that_was_stored_with_the_example_drops_it_and_can_be_resumed(format_):
    user_agent, sender = STOCK[format_]
    template = Reader().of_bytes(file_of(format_, user_agent, sender).encode(), "stock.xml", None).template
    stored = trees.merged(load.to_stored(template), {"http": {"user_agent": user_agent, "contact": sender}})
    assert not load.from_stored(stored).http.has_contact
    assert forbidden_changes(stored, template) == []
