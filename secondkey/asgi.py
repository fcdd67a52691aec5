import gc
import os
import sys

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "secondkey.settings")
_django = get_wsgi_application()

from secondkey.api.direct import with_direct_routes  # noqa: E402
from secondkey.server import connections  # noqa: E402
from secondkey.server.application import Application  # noqa: E402 (it needs the apps loaded)

connections.streamline()
application = Application(with_direct_routes(_django))

# What start-up made stays for good, and each waiter adds objects that a full collection would have to walk.
gc.freeze()
# A request needs the interpreter back dozens of times. By default, one that computes would keep it for 5 ms each time.
sys.setswitchinterval(0.001)
