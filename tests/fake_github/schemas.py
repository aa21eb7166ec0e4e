"""Holds the fake to GitHub's published schemas, as githubkit ships them."""

import datetime
import types
import typing

from githubkit_schemas.v2022_11_28 import models
from pydantic import BaseModel

_PLACEHOLDERS = {
    str: "x",
    int: 1,
    float: 1.0,
    bool: False,
    datetime.datetime: "2020-01-01T00:00:00Z",
}


def reply(name, given):
    """`given`, with placeholders for what the schema also requires. Unknown fields are errors."""
    if isinstance(given, list):
        return [reply(name, each) for each in given]
    model = getattr(models, name)
    whole = _complete(model, given)
    model.model_validate(whole)
    return whole


def check_request(names, body):
    errors = []
    for name in names:
        try:
            getattr(models, name).model_validate(body)
            _complete(getattr(models, name), body)  # pydantic lets unknown fields pass
            return
        except (ValueError, AssertionError) as error:
            errors.append(error)
    raise AssertionError(f"{body} fits none of {names}: {errors}")


def _choices(annotation):
    origin, inside = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _choices(inside[0])
    if origin in (typing.Union, types.UnionType):
        return [choice for each in inside for choice in _choices(each)]
    return [annotation]


def _is_model(kind):
    return isinstance(kind, type) and not typing.get_origin(kind) and issubclass(kind, BaseModel)


def _complete(annotation, given):
    for kind in _choices(annotation):
        if isinstance(given, list) and typing.get_origin(kind) is list:
            return [_complete(typing.get_args(kind)[0], each) for each in given]
        if isinstance(given, dict) and _is_model(kind):
            fields = {field.alias or name: field for name, field in kind.model_fields.items()}
            if given.keys() <= fields.keys() or kind.model_config.get("extra") == "allow":
                required = {
                    n: _placeholder(f.annotation)
                    for n, f in fields.items()
                    if f.is_required() and n not in given
                }
                return required | {
                    n: _complete(fields[n].annotation, v) if n in fields else v
                    for n, v in given.items()
                }
    assert not isinstance(given, dict), f"{annotation} has not all of {list(given)}"
    return given


def _placeholder(annotation):
    kinds = _choices(annotation)
    if type(None) in kinds:
        return None
    kind = kinds[0]
    if typing.get_origin(kind) is typing.Literal:
        return typing.get_args(kind)[0]
    if typing.get_origin(kind) is list:
        return []
    return _complete(kind, {}) if _is_model(kind) else _PLACEHOLDERS[kind]
