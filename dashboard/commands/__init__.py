"""Subcommands that use the database. Importing this package sets Django up."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
django.setup()
