import pytest

from harvester.errors import InputError
from harvester.policy.access import networks


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" 192.0.2.0/24 ", "192.0.2.0/24"),
        ("192.0.2.0/255.255.255.0", "192.0.2.0/24"),
        ("192.0.2.7", "192.0.2.7/32"),
        ("2001:DB8::/32", "2001:db8::/32"),
        ("::ffff:192.0.2.0/120", "192.0.2.0/24"),
    ],
)
def test_a_network_has_one_spelling(typed, stored):
    assert networks.read(typed) == stored


@pytest.mark.parametrize("typed", ["", "everyone", "192.0.2.*", "192.0.2.7/2", "library.test", "192.0.2.0/33"])
def test_what_is_no_network_is_refused(typed):
    with pytest.raises(InputError):
        networks.read(typed)


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "proxies", "client"),
    [
        ("192.0.2.7", "", ["10.0.0.0/8"], "192.0.2.7"),
        ("::ffff:192.0.2.7", "", [], "192.0.2.7"),
        ("10.0.0.1", "192.0.2.7:4711, 10.0.0.2", ["10.0.0.0/8"], "192.0.2.7"),
        ("10.0.0.1", "[2001:db8::1]:4711", ["10.0.0.0/8"], "2001:db8::1"),
        ("10.0.0.1", "192.0.2.7, 198.51.100.1", ["10.0.0.0/8"], "198.51.100.1"),
        ("198.51.100.1", "192.0.2.7, 198.51.100.1", ["10.0.0.0/8"], "198.51.100.1"),
        ("192.0.2.7", "192.0.2.7, 198.51.100.1", ["*"], "198.51.100.1"),
        ("198.51.100.1", "192.0.2.7", ["10.0.0.0/8"], None),
        ("192.0.2.1", "192.0.2.1, 198.51.100.1", ["10.0.0.0/8"], None),
        ("10.0.0.1", "unknown", ["10.0.0.0/8"], None),
    ],
)
def test_only_a_trusted_proxy_says_where_a_client_is(peer, forwarded_for, proxies, client):
    found = networks.client_address(peer, forwarded_for, proxies)
    assert (found and str(found)) == client
    assert networks.includes(networks.EVERYONE, found)
    assert networks.includes("192.0.2.0/24", found) == (client == "192.0.2.7")
