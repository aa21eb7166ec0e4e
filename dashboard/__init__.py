"""The Django project: it queues runs, stores results and shows them."""
