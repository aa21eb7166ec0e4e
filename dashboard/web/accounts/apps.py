"""The Django app for signing in through GitHub."""

from django.apps import AppConfig


class GitHubSignIn(AppConfig):
    """allauth's provider, under a label that the bot's app does not have."""

    name = "allauth.socialaccount.providers.github"
    label = "github_sign_in"
