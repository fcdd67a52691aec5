"""Forms sent over plain HTTP as a browser without scripts sends them, with the token of the page that showed them."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import httpx2

from tests.support.admin import Form

NAVIGATION = {"Accept": "text/html"}


class Filled:
    """One showing of a form. It remembers the cookies of that moment, which a double click sends both times."""

    def __init__(self, visitor, page, to=None, /, *, prefilled=False, **fields):
        shown = visitor.get(page)
        assert shown.status_code == 200, shown.text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', shown.text)[1]
        self.visitor, self.action = visitor, to or str(shown.url)
        self.fields = {**(Form(shown).values if prefilled else {}), **fields, "csrfmiddlewaretoken": token}
        self._cookies = deepcopy(list(visitor.http.cookies.jar))

    def send(self, **options):
        """With the visitor's present cookies."""
        return self.visitor.http.post(self.action, data=self.fields, **{"headers": NAVIGATION} | options)

    def send_unanswered(self, server=None):
        """With the cookies from before any answer. The visitor takes over the cookies that result."""
        own = self.visitor.http
        with httpx2.Client(base_url=server or own.base_url, trust_env=False, timeout=60, verify=False) as http:
            for cookie in deepcopy(self._cookies):
                http.cookies.jar.set_cookie(cookie)
            answer = http.post(self.action, data=self.fields, headers=NAVIGATION, follow_redirects=True)
            own.cookies = http.cookies
        return answer

    def race(self, servers=(None, None)):
        with ThreadPoolExecutor(len(servers)) as threads:
            return list(threads.map(self.send_unanswered, servers))
