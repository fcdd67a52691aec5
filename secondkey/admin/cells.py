"""Small pieces of markup for lists."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from django.contrib import admin
from django.utils.html import format_html, format_html_join


def column(title: str, show: Callable[[Any], Any], attribute: str = "", **options: Any) -> Any:
    """A ModelAdmin's method that shows one attribute of a row. By default, that is the one named as the title."""
    read = attrgetter(attribute or title)
    return admin.display(description=title, **options)(lambda self, row: show(read(row)))


def badge(word: str) -> str:
    """A level, a status or a state. The stylesheet gives each its colour."""
    return format_html('<span class="badge {0}">{0}</span>', word)


def listed(words: Iterable[str]) -> str:
    return format_html_join(" ", "<code>{}</code>", ([word] for word in words))
