"""The OpenAPI document as a page. Swagger UI would need a weaker content policy."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[Any, Any]


class Manual(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **route: Any) -> HttpResponse:
        document = api.get_openapi_schema()
        operations = [
            _operation(method, path, described)
            for path, methods in document["paths"].items()
            for method, described in methods.items()
        ]
        topics = list(dict.fromkeys(each["topic"] for each in operations))
        context = {
            "description": document["info"]["description"],
            "operations": sorted(operations, key=lambda each: topics.index(each["topic"])),
            "shapes": _shapes(document["components"]["schemas"], operations),
        }
        return render(request, "api.html", context)


def _operation(method: str, path: str, described: Json) -> Json:
    answer = next(each for status, each in described["responses"].items() if str(status) < "300")
    return {
        "topic": described["tags"][0],
        "title": f"{method.upper()} {path}",
        "description": described.get("description", ""),
        "parameters": [_field(each["name"], each["schema"]) for each in described["parameters"]],
        "body": _content(described.get("requestBody", {})),
        "answer": _content(answer),
    }


def _shapes(schemas: Json, operations: list[Json]) -> dict[str, list[Json]]:
    """Those that a body or an answer leads to."""
    shapes: dict[str, list[Json]] = {}
    wanted = [
        *(each[part] for each in operations for part in ("body", "answer")),
        _type({"$ref": "Error"}),
    ]
    for name in (each["shape"] for each in wanted if each and each["shape"]):
        if name not in shapes:
            schema = schemas[name]
            shapes[name] = [_field(*pair) for pair in schema.get("properties", {}).items()]
            shapes[name] = shapes[name] or [_field("one of", schema)]
            wanted += [field["type"] for field in shapes[name]]
    return dict(sorted(shapes.items()))


def _content(part: Json) -> Json | None:
    if not (content := part.get("content")):
        return None
    schema = content.get("application/json", {}).get("schema")
    return _type(schema) if schema else {"text": "a file", "shape": ""}


def _field(name: str, schema: Json) -> Json:
    return {"name": name, "type": _type(schema), "description": schema.get("description", "")}


def _type(schema: Json) -> Json:
    """In words, and the named shape that it holds."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return {"text": name, "shape": name}
    if choices := [_type(each) for each in schema.get("anyOf") or schema.get("allOf") or []]:
        return {"text": " or ".join(each["text"] for each in choices), "shape": choices[0]["shape"]}
    if "items" in schema:
        return (inner := _type(schema["items"])) | {"text": f"list of {inner['text']}"}
    return {"text": ", ".join(schema.get("enum", [])) or schema.get("type", "any"), "shape": ""}
