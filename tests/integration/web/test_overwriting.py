"""Nothing that somebody has stored is replaced or ended unseen."""

import pytest

from tests.integration.web.test_forms import FormUser


@pytest.fixture
def admin(console):
    return FormUser(console.client("admin"))


def test_rows_with_the_same_seed_keep_the_columns_of_all(admin):
    sheet = "URL,From,Note\na.test,Maps,\nb.test,Music,\na.test,Prints,urgent\na.test,Maps,\n"
    admin.does("/new", do="save", name="sheet", seeds=sheet)
    assert admin.all_of("/harvests/sheet/seeds")[0]["metadata"] == {"From": "Maps; Prints", "Note": "urgent"}
    admin.ask("POST /harvests", 'name = "h"\nseeds = [{url = "a.test", by = "Ann"}, {url = "a.test", by = "Bo"}]')
    assert admin.all_of("/harvests/h/seeds")[0]["metadata"] == {"by": "Ann; Bo"}
