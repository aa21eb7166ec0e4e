"""The Celery worker of a measuring machine. It has no Django and no database."""
