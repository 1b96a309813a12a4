from sg_unblocker.holders.table import SCANS
from tests.holders.reference import PAGE, refreshed


def test_the_tables_in_the_docs_are_current():
    page = PAGE.read_text()
    assert page == refreshed(page), "run `python -m tests.holders.reference`"


def test_the_docs_mention_every_service_that_is_asked():
    page = PAGE.read_text().lower()
    assert [scan.name for scan in SCANS if scan.name not in page] == []
