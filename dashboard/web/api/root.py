"""Puts the routes together, and gives every error one shape: `{"error": "..."}`."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from csp.decorators import csp_update
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from benchmarks.errors import UsageError
from dashboard.services.errors import Declined
from dashboard.web.api import exports, findings, schemas, writes
from dashboard.web.api.access import Token
from dashboard.web.choices import UnknownChoice
from dashboard.web.upload_limit import TooOften

PREFIX = "/api/v1/"
_DESCRIPTION = f"""
Public projects can be read by anyone. All else needs `Authorization: Bearer TOKEN`, with a token
from the project's Settings page or from `paceline token create NAME --scope SCOPE`. Times are in
seconds, and changes are fractions.

Read a pull request's verdict and gate:

```sh
curl {settings.PACELINE_URL}{PREFIX}projects/PROJECT/pulls/123
```

Upload a commit's results:

```sh
curl -H "Authorization: Bearer $PACELINE_TOKEN" -H "Content-Type: application/octet-stream" \\
  --data-binary @results.json \\
  "{settings.PACELINE_URL}{PREFIX}projects/PROJECT/uploads?commit=$(git rev-parse HEAD)"
```
"""
_STATUSES: dict[type[Exception], HTTPStatus] = {
    UsageError: HTTPStatus.BAD_REQUEST,
    UnknownChoice: HTTPStatus.BAD_REQUEST,
    Declined: HTTPStatus.CONFLICT,
    RequestDataTooBig: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Error"] = schemas.Error.model_json_schema()
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        for path in schema["paths"].values():
            for method, operation in path.items():
                operation["responses"]["4XX"] = {"description": "Refused.", "content": content}
                if method == "get" and operation["operationId"] != "describe_token":
                    operation["security"].append({})
        return schema


api = _Api(
    title="Paceline",
    version="1",
    description=_DESCRIPTION,
    auth=Token(),
    docs=Swagger({"validatorUrl": None, "deepLinking": False}),
    docs_decorator=csp_update({"img-src": ["data:"]}),  # Swagger UI's icons
    urls_namespace="api",
)
for _module in (writes, exports, findings):
    api.add_router("", _module.router)


def refusal(status: int, text: str) -> HttpResponse:
    return JsonResponse({"error": text}, status=status)


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, error: HttpError) -> HttpResponse:
    return refusal(error.status_code, str(error))


@api.exception_handler(TooOften)
def _too_often(request: HttpRequest, error: TooOften) -> HttpResponse:
    answer = refusal(HTTPStatus.TOO_MANY_REQUESTS, str(error))
    answer["Retry-After"] = error.seconds
    return answer


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)
    return refusal(HTTPStatus.BAD_REQUEST, "; ".join(problems))


for _kind, _status in _STATUSES.items():
    api.add_exception_handler(_kind, lambda _, error, status=_status: refusal(status, str(error)))  # type: ignore[misc]


def shape_errors(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that gives Django's own errors under the API's prefix the same JSON shape."""

    def reshape(request: HttpRequest) -> HttpResponse:
        answer = respond(request)
        is_ours = answer.get("Content-Type", "").startswith("application/json")
        if (
            is_ours
            or answer.status_code < HTTPStatus.BAD_REQUEST
            or not request.path.startswith(PREFIX)
        ):
            return answer
        shaped = refusal(answer.status_code, f"{answer.reason_phrase.lower()}; see {PREFIX}docs")
        if "Allow" in answer:
            shaped["Allow"] = answer["Allow"]
        return shaped

    return reshape
