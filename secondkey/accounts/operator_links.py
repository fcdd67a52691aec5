"""The operator's way in when single sign-on is required and does not work: a link that signs one member in, once."""

from datetime import timedelta
from typing import Any

from allauth.account.utils import perform_login
from django.conf import settings
from django.core import signing
from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import NotFound
from workspaces import accounts
from workspaces.models import User

LIFE = timedelta(minutes=15)
_SALT = "sign-in link"


def create(user: User, *, by: Actor) -> str:
    secret = signing.dumps([user.pk, str(user.last_login), (clock.now() + LIFE).timestamp()], salt=_SALT)
    accounts.record(user, EventName.SIGN_IN_LINK_CREATED, by=by)
    return settings.PUBLIC_URL + reverse("account_link", args=[secret])


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def use(request: HttpRequest, secret: str) -> Any:
    """Opening the link changes nothing, as mail scanners and chat previews open links."""
    with transaction.atomic():
        if not (user := _holder(secret)):
            if request.user.is_authenticated:  # Back, after signing in
                return redirect("/")
            raise NotFound("This link is incomplete, used or expired. Ask whoever runs this server for a new one.")
        if request.method != "POST":
            return render(request, "accounts/operator_link.html", {"email": user.email})
        # Spends the link now: a sign-in that waits for a second factor would leave it usable.
        User.objects.filter(pk=user.pk).update(last_login=clock.now())
    return perform_login(request, user, redirect_url="/", signal_kwargs={"method": "link"})


def _holder(secret: str) -> User | None:
    try:
        user_id, last_login, until = signing.loads(secret, salt=_SALT)
    except signing.BadSignature:
        return None
    user = User.objects.select_for_update(no_key=True).filter(pk=user_id).first()
    return user if user and str(user.last_login) == last_login and clock.now().timestamp() < until else None
