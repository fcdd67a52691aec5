"""Django admin over plain HTTP, with forms sent as a browser would send them."""

import html
import re
from html.parser import HTMLParser

from django.apps import apps

from secondkey.admin.urls import site
from tests.support.portal import Visitor


def registered():
    """The site's model admins."""
    return [site.get_model_admin(model) for model in apps.get_models() if site.is_registered(model)]


def address(model, *rest):
    return "/".join(["/admin", model._meta.app_label, model._meta.model_name, *map(str, rest), ""])


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def errors_of(response):
    """Each field's errors by its name, and the form's own under ''."""
    lists = re.findall(r'<ul class="errorlist[^"]*"(?: id="id_(\w+)_error")?>(.*?)</ul>', response.text, re.DOTALL)
    return {name: html.unescape(re.sub(r"<[^>]*>", "", items)) for name, items in lists}


class Form(HTMLParser):
    """`values` is what the page would send untouched. `names` are all of its controls."""

    def __init__(self, response):
        super().__init__()
        self.values, self.names, self._select, self._area = {}, set(), None, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "option" and (self._select not in self.values or "selected" in given):
            self.values[self._select] = given["value"]
        if tag not in ("input", "select", "textarea") or kind == "submit":
            return
        self.names.add(name)
        if tag == "select":
            self._select = name
        elif tag == "textarea":
            self._area = name
        elif kind != "checkbox":
            self.values[name] = given.get("value", "")
        elif "checked" in given:
            self.values.setdefault(name, []).append(given.get("value", "on"))

    def handle_data(self, data):
        if self._area:
            self.values[self._area], self._area = data.removeprefix("\n").replace("\n", "\r\n"), None


class Admin(Visitor):
    def submit(self, path, /, *, to="", **changes):
        """Open the form at `path`, change some fields, and send it."""
        return self.post(path + to, **Form(self.get(path)).values | changes)

    def add(self, model, **fields):
        return self.submit(address(model, "add"), **fields)

    def change(self, row, **fields):
        return self.submit(address(type(row), row.pk, "change"), **fields)

    def remove(self, row):
        return self.post(address(type(row), row.pk, "delete"), post="yes")
