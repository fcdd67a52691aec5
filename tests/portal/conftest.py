import pytest

from tests.portal import scene
from tests.support.portal import sign_in


@pytest.fixture
def visit(acme, new_page):
    """Opens a signed-in page. Any script error or breach of the Content-Security-Policy fails the test."""
    faults = []

    def open_as(name, url=None, **options):
        page = new_page(**options)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return sign_in(page, acme, name, url)

    acme.apply(rules=scene.RULES)
    yield open_as
    assert faults == []
