from oag.settings import TYPES
from tools.table_docs import PAGE, page


def test_the_tables_page_follows_the_declarations():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python -m tools.table_docs"


def test_every_setting_is_in_the_manual():
    manual = PAGE.with_name("running.md").read_text(encoding="utf-8")
    assert [key for key in TYPES if f"`{key}`" not in manual] == []
