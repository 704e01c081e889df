"""The Django app, for gunicorn and uWSGI."""

from django.core.wsgi import get_wsgi_application

import workloads.django  # noqa: F401 (It sets up the site.)

application = get_wsgi_application()
