from django.apps import AppConfig


class ChannelsConfig(AppConfig):
    name = "secondkey.channels"

    def ready(self) -> None:
        from audit import events
        from secondkey.channels import subscriptions

        events.recorded.connect(subscriptions.queue)
