from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "secondkey.accounts"

    def ready(self) -> None:
        from secondkey.accounts import sessions  # noqa: F401 (it connects its signal receivers)
