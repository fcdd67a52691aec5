"""Makes every form safe to send twice, and its answer safe to reload. See docs/maintainers/forms.md."""
