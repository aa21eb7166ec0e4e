"""The WSGI entry point."""

import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
application = get_wsgi_application()
reverse("home")  # imports every view now, and not during the first request
gc.freeze()  # or a full collection would walk all those modules in the middle of a request
