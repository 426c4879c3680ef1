"""The public surface, a fact to a line. `make surface` records them.

A line that begins with "needs" is a demand on callers, and may only go. Any other is an offer, and
may only come.
"""

import inspect
import sys
import tempfile
from pathlib import Path

import typer

import unifilar
from unifilar_cli.main import app
from unifilar_server.app import create_app
from unifilar_store.settings import Settings


def _function(name, function):
    yield f"python {name}"
    parameters = inspect.signature(function).parameters.values()
    for place, one in enumerate(x for x in parameters if x.name not in ("self", "cls")):
        if one.name.startswith("_"):
            continue
        by_place = one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
        yield f"python {name}({one.name})"
        if by_place:
            yield f"python {name}({one.name}) at {place}"
        if one.default is not one.empty:
            yield f"python {name}({one.name}) default {one.default!r}"
        elif one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
            yield f"needs python {name} :: {one.name}"


def _python():
    for name in unifilar.__all__:
        thing = getattr(unifilar, name)
        if not inspect.isclass(thing):
            yield from _function(name, thing)
            continue
        yield f"python {name}"
        yield from (f"python {name}.{field}" for field in getattr(thing, "model_fields", ()))
        ours = [base for base in thing.__mro__[::-1] if base.__module__.startswith("unifilar")]
        for member, value in {k: v for base in ours for k, v in vars(base).items()}.items():
            if inspect.isfunction(getattr(value, "__func__", value)) and (
                member == "__init__" or member[0] != "_"
            ):
                yield from _function(f"{name}.{member}", getattr(thing, member))
            elif member[0] != "_" and not member.startswith("model_"):
                yield f"python {name}.{member}"


def _commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        for one in command.params:
            yield from (f"command {name} {flag}" for flag in one.opts)
            if one.required:
                yield f"needs command {name} :: {one.name}"
    yield from (f"setting UNIFILAR_{name.upper()}" for name in Settings.model_fields)


def _shapes(schema):
    """Each kind of value that it allows."""
    if options := schema.get("anyOf", schema.get("oneOf")):
        return [shape for option in options for shape in _shapes(option)]
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    for inner, mark in (("items", "list of"), ("additionalProperties", "map of")):
        if isinstance(schema.get(inner), dict) and "properties" not in schema:
            return [f"{mark} {shape}" for shape in _shapes(schema[inner])]
    return schema.get("enum") or [schema.get("const", schema.get("type", "anything"))]


def _rest(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            yield route
            for one in operation.get("parameters", ()):
                yield from (
                    f"{route} takes {one['name']}: {shape}" for shape in _shapes(one["schema"])
                )
                if one.get("required"):
                    yield f"needs {route} :: {one['name']}"
            for status, part in {
                "body": operation.get("requestBody", {}),
                **operation["responses"],
            }.items():
                for content in part.get("content", {}).values():
                    yield from (
                        f"{route} {status}: {x}"
                        for x in _shapes(content["schema"])
                        if status != "422"
                    )
    for name, schema in document["components"]["schemas"].items():
        yield f"schema {name}"
        yield from (f"schema {name}: {value}" for value in schema.get("enum", ()))
        for field, inner in schema.get("properties", {}).items():
            yield f"schema {name}.{field}: " + " | ".join(map(str, _shapes(inner)))
        # Only what callers send refuses unknown fields.
        if schema.get("additionalProperties") is False:
            yield from (f"needs schema {name} :: {field}" for field in schema.get("required", ()))


def surface():
    with tempfile.TemporaryDirectory() as home:
        document = create_app(Settings.model_construct(home=Path(home))).openapi()
    return sorted({*_python(), *_commands(), *_rest(document)})


def breaks(released, now):
    """What a program that was written against ``released`` would miss, or would be refused for."""

    def facts(lines):
        split = (line.partition(": ") for line in lines)
        return {
            f"{head}{colon}{shape}"
            for head, colon, shapes in split
            for shape in shapes.split(" | ")
        }

    old, new = facts(released), facts(now)
    gone = {fact for fact in old - new if not fact.startswith("needs ")}
    asked = {
        fact
        for fact in new - old
        if fact.startswith("needs ") and fact[6:].partition(" ::")[0] in old
    }
    return sorted(gone | asked)


if __name__ == "__main__":
    record, now = Path(sys.argv[1]), surface()
    if record.exists() and (broken := breaks(record.read_text("utf-8").splitlines(), now)):
        sys.exit("\n".join(["These would break released programs:", *broken]))
    record.write_text("\n".join([*now, ""]), "utf-8")
