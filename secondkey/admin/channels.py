"""Pages for channels. A secret can be set and replaced, and is never shown."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from secondkey.admin import fields, tenancy
from secondkey.admin.parts import PartAdmin, PartForm
from secondkey.admin.site import site
from secondkey.channels import admin_actions, health
from workspaces.file import keys
from workspaces.models import Channel
from workspaces.models.channel import SETTINGS

_HELP = {
    "channel": "The Slack channel's id, such as C012AB3CD.",
    "chat_id": "The Telegram chat's id, such as -100123.",
    "topic_id": "In a forum, the topic to post in: the number at the end of its link.",
    "webhook": "Have Telegram call this server, which must be public. Otherwise the server polls.",
    "events": "The audit events to post, such as rule.* or * for all. By default, those of runs, requests and pauses.",
    "token": "The bot's token.",
    "app_token": "Slack's app-level token, which starts with xapp-. With one, the server uses Socket Mode.",
}
_URL_HELP = {
    "teams": "For Teams, the workflow's URL, which is a secret.",
    "webhook": "For a webhook, where events are posted, such as https://example.com/hook",
}
_SECRET_HELP = {
    "slack": "For Slack, the app's signing secret.",
    "telegram": "For Telegram, what it sends with each call to this server's webhook. Without one, one is derived.",
    "webhook": "For a webhook, the whsec_ secret that signs the messages: 24 to 64 bytes, in base64.",
}


def _settings_fields(channel: Channel | None) -> dict[str, forms.Field]:
    """The options and secrets of the channel's kind, or of every kind for a new one."""
    kinds = [channel.kind] if channel else list(SETTINGS)
    helps = _HELP | {
        name: " ".join(by_kind[kind] for kind in kinds if kind in by_kind)
        for name, by_kind in (("secret", _SECRET_HELP), ("url", _URL_HELP))
    }
    found: dict[str, forms.Field] = {}
    for kind in kinds:
        for name, value_type in keys.options_of(kind).items():
            initial = channel.options.get(name) if channel else None
            found[name] = fields.for_option(
                value_type, label="URL" if name == "url" else None, initial=initial, help_text=helps.get(name, "")
            )
    for name in dict.fromkeys(name for kind in kinds for name in SETTINGS[kind].secrets):
        if name in found:  # a new channel's URL, which is an option of one kind and a secret of another
            continue
        note = "One is stored: leave this empty to keep it." if channel and name in channel.secrets else ""
        found[name] = forms.CharField(
            label="URL" if name == "url" else None,
            required=False,
            widget=forms.PasswordInput({"autocomplete": "new-password"}),
            help_text=f"{helps.get(name, '')} It is stored encrypted, and never shown. {note}",
        )
    for name, field in found.items():
        users = [kind for kind in kinds if name in (*SETTINGS[kind].options, *SETTINGS[kind].secrets)]
        field.widget.attrs["data-kinds"] = " ".join(users)
    return found


def _problems(channel: Channel) -> list[str]:
    return list(filter(None, [health.trouble(channel), channel.secret_problem]))


class ChannelForm(PartForm):
    @sensitive_variables()
    def clean(self) -> dict[str, Any]:
        cleaned, channel = super().clean(), self.instance
        kind = cleaned.get("kind") if self.adding else channel.kind
        if not kind or not self.workspace:
            return cleaned
        settings = SETTINGS[kind]
        # A box that was never ticked stays out, as it does when the file leaves its key out.
        options = {
            name: value
            for name in settings.options
            if (value := cleaned.get(name)) not in (None, "", []) and (value is not False or name in channel.options)
        }
        secrets = channel.secrets | {name: cleaned[name] for name in settings.secrets if cleaned.get(name)}
        for name in (*settings.required_options, *settings.required_secrets):
            if name not in options | secrets and name not in self.errors:
                self.add_error(name, f"A {kind} channel needs this.")
        channel.workspace, channel.options = self.workspace, options
        channel.secrets = secrets
        return cleaned


@admin.register(Channel, site=site)
class ChannelAdmin(PartAdmin):
    section = keys.CHANNELS
    blurb = "How people and systems hear of requests: email, Slack, Teams, Telegram and webhooks."
    removal = "Nothing more is sent through it, and its secrets are deleted."
    change_form_template = "admin/channel_form.html"
    fixed = ("kind",)
    list_display = ("name", "kind", "destination", "health")
    actions = ("send_test",)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return {"send_test": self.get_action("send_test")}

    @admin.action(description="Send a test")
    def send_test(self, request: HttpRequest, chosen: QuerySet[Channel]) -> HttpResponse:
        for channel in chosen:
            with tenancy.acting_in(request, channel.workspace_id) as acting:
                admin_actions.send_test(channel, by=acting)
        self.message_user(request, "The test goes out in a moment. Reload this page to see how it went.")
        return redirect(reverse("admin:channels_delivery_changelist") + "?purpose__exact=test")

    def health(self, channel: Channel) -> str:
        return " ".join(_problems(channel)) or "No failure"

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *rest: Any, **more: Any) -> Any:
        # Read again, as a form that failed has put its unsaved values on the instance.
        if (shown := context.get("original")) and (stored := Channel.objects.filter(pk=shown.pk).first()):
            context["problems"] = _problems(stored)
        return super().render_change_form(request, context, *rest, **more)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        channel = self.get_object(request, unquote(object_id))
        removal = f"{self.removal} {channel.removal_warning if channel else ''}"
        return super().delete_view(request, object_id, {"removal": removal, **(extra_context or {})})

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        ((_, first),) = super().get_fieldsets(request, obj)
        return [(None, {"fields": [*first["fields"], *_settings_fields(obj)]})]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = type("ChannelForm", (ChannelForm,), dict(_settings_fields(obj)))
        return super().get_form(request, obj, change, **options | {"form": form})

    def destination(self, channel: Channel) -> str:
        return str(channel.origin or channel.options.get("channel") or channel.options.get("chat_id", ""))
