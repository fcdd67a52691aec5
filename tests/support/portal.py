"""The portal as a person sees it: in a browser, or over plain HTTP where no script matters."""

import ssl
from html.parser import HTMLParser

import httpx2


def sign_in(page, tenant, name, url=None):
    """Sign a member in, and open `url` or the inbox. It posts the real form, but spares the browser drawing it."""
    login, (email, password) = f"{tenant.url}/accounts/login/", tenant.credentials(name)
    page.request.get(login)
    token = next(each["value"] for each in page.context.cookies() if each["name"] == "secondkey_csrf")
    form = {"login": email, "password": password, "csrfmiddlewaretoken": token}
    assert page.request.post(login, form=form, max_redirects=0).headers.get("location") == "/"
    page.goto(url or f"{tenant.url}/")
    return page


def fill_sign_in(page, email, password):
    page.locator("[name=login]").fill(email)
    page.locator("[name=password]").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()


class Visitor:
    """A member signed in over HTTP, or without a name a stranger. It follows redirects unless told not to."""

    def __init__(self, tenant, name=None):
        nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the trust store costs more than most pages
        self.http = httpx2.Client(
            base_url=tenant.url, follow_redirects=True, trust_env=False, timeout=60, verify=nobody
        )
        self.get = self.http.get
        self.get("/accounts/login/")
        if name:
            email, password = tenant.credentials(name)
            signed_in = self.post("/accounts/login/", login=email, password=password, follow_redirects=False)
            assert signed_in.headers.get("location") == "/"

    def post(self, path, /, *, headers=None, follow_redirects=True, **fields):
        fields["csrfmiddlewaretoken"] = self.http.cookies["secondkey_csrf"]
        return self.http.post(path, data=fields, headers=headers, follow_redirects=follow_redirects)


class Html(HTMLParser):
    """A page as a browser would parse it: its `text`, and its `tags` as (name, attributes)."""

    def __init__(self, response):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]
