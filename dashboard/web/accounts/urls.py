"""Django's own views for passwords. Of allauth, only the way through GitHub is used."""

from django.conf import settings
from django.contrib.auth import views
from django.urls import URLPattern, URLResolver, include, path

from dashboard.web.accounts.forms import LoginForm

_login = views.LoginView.as_view(
    form_class=LoginForm, extra_context={"with_github": bool(settings.PACELINE_GITHUB_CLIENT_ID)}
)

urlpatterns: list[URLPattern | URLResolver] = [
    path("login/", _login, name="account_login"),
    path("logout/", views.LogoutView.as_view(), name="account_logout"),
    path(
        "password/",
        views.PasswordChangeView.as_view(
            template_name="registration/password.html", success_url="/"
        ),
        name="password",
    ),
]
if settings.PACELINE_GITHUB_CLIENT_ID:
    urlpatterns += [
        path("", include("allauth.socialaccount.providers.github.urls")),
        path("login/", _login, name="socialaccount_login_cancelled"),
        path("login/", _login, name="socialaccount_signup"),
        path("login/", _login, name="account_inactive"),
    ]
