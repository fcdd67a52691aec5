from django.urls import include, path
from drf_spectacular.views import SpectacularSwaggerSplitView

from secondkey.admin import urls as admin
from secondkey.api import health

urlpatterns = [
    path("api/v1/oauth/", include("secondkey.api.oauth")),
    path("api/v1/", include("secondkey.api.urls")),
    path("api/docs", SpectacularSwaggerSplitView.as_view(url_name="openapi"), name="api-docs"),
    path("admin/", admin.urls),
    path("accounts/", include("secondkey.accounts.urls")),
    path("device/", include("secondkey.accounts.devices")),
    path("", include("secondkey.portal.urls")),
    path("channels/", include("secondkey.channels.urls")),
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("metrics", health.metrics),
]
handler500 = "secondkey.operations.faults.server_error"
handler429 = "secondkey.accounts.views.too_many_attempts"  # allauth looks for it here
