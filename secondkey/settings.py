"""Django's settings. Operators change them through the variables in docs/reference/settings.md."""

import gc
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from django.utils.functional import lazy

from core import crypto, limits
from secondkey import environment as env
from secondkey.accounts import configuration

# Here, as every kind of process loads the settings first. At the default, collecting garbage slows every start.
gc.set_threshold(20_000, 20, 20)
django_stubs_ext.monkeypatch()
env.check_names()

# A wheel holds templates/ and static/ inside the package; a checkout, beside it.
_PACKAGE = Path(__file__).parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = env.flag("DEBUG")
DATA_DIR = env.data_dir()
PUBLIC_URL = env.public_url()
REDIS_URL = env.redis_url()
PRIVATE_HOSTS = env.hosts("PRIVATE_HOSTS")
SLACK_API = env.url("SLACK_API", "https", "http", default="https://slack.com/api")
TELEGRAM_API = env.url("TELEGRAM_API", "https", "http", default="https://api.telegram.org")
THREADS = env.number("THREADS", 8, most=256)
WAITERS_PER_TOKEN = env.number("WAITERS_PER_TOKEN", 50_000, most=1_000_000)
METRICS_TOKEN = env.token("METRICS_TOKEN")
SWEEP_SECONDS = 1.0
TRUSTED_PROXIES = env.networks("TRUSTED_PROXIES", "127.0.0.1,::1")

# Beyond the request threads, the waiters' recheck, the embedded sweeps and the courier use connections.
DATABASES = {"default": env.database(pool_size=THREADS + 4)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "secondkey",
    "secondkey.accounts",
    "secondkey.channels",
    "secondkey.forms",
    "secondkey.operations",
    "approvals",
    "runs",
    "workspaces",
    "audit",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "secondkey.api.middleware.api_shortcut",
    "secondkey.web.polls.shortcut",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "secondkey.portal.csp.content_security_policy",
    "secondkey.forms.once.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "secondkey.accounts.middleware.AccountGuard",
    "secondkey.forms.pages.KeptPages",
    "secondkey.portal.workspace_links.WorkspaceLinks",
]
ROOT_URLCONF = "secondkey.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "libraries": {
                "diffs": "secondkey.portal.diffs.tags",
                "portal": "secondkey.portal.tags",
            },
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "secondkey.web.membership.context",
                "secondkey.operations.vitals.context",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step
TIME_ZONE = "UTC"
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES

# Derived on first use, so that there is one key fewer to keep and every web process agrees on it.
SECRET_KEY = lazy(lambda: crypto.digest("django", b""), str)()
_public = urlsplit(PUBLIC_URL)
_host = _public.hostname or ""
ALLOWED_HOSTS = [
    f"[{_host}]" if ":" in _host else _host,
    "localhost",
    "127.0.0.1",
    "[::1]",
    *env.hosts("ALLOWED_HOSTS"),
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
# For pages alone: the API, the health checks and the metrics answer before the middleware that applies these.
SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _public.scheme == "https" else 0
# Joining the browsers' HSTS preload list binds a whole domain, which is for its owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W021"]
SESSION_ENGINE = "secondkey.accounts.session_store"
SESSION_COOKIE_NAME = "secondkey_session"
CSRF_COOKIE_NAME = "secondkey_csrf"

AUTH_USER_MODEL = "workspaces.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_REDIRECT_URL = "/"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_ADAPTER = "secondkey.accounts.adapter.AccountAdapter"
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_RATE_LIMITS = {"device_code": "10/5m/user"}  # beside allauth's own
PASSWORD_RESET_TIMEOUT = 3600
MFA_ADAPTER = "secondkey.accounts.totp.MfaAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "Secondkey"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "secondkey.accounts.sso.SsoAdapter"
OIDC = configuration.oidc()
# Holds the sign-in limits and the codes already used, which every process must share, with Redis or without.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "secondkey_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD, _smtp_scheme = configuration.smtp()
EMAIL_USE_TLS, EMAIL_USE_SSL = _smtp_scheme == "smtp+starttls", _smtp_scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = configuration.sender(PUBLIC_URL)

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_SCHEMA_CLASS": "secondkey.api.schema.Schema",
    "EXCEPTION_HANDLER": "secondkey.api.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Secondkey",
    "DESCRIPTION": "Puts a person between an AI agent and its dangerous tool calls. Every POST is safe to repeat.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "POSTPROCESSING_HOOKS": ["secondkey.api.schema.add_components"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"structured": {"()": "secondkey.operations.logs.Formatter"}},
    "filters": {"safe": {"()": "secondkey.operations.logs.Filter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "structured", "filters": ["safe"]}},
    "root": {
        "handlers": ["stderr"],
        "level": env.choice("LOG_LEVEL", ("debug", "info", "warning", "error"), "warning").upper(),
    },
    # A 4xx is an answer, not a fault.
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
