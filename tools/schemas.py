"""Writes schemas/ from the models: python -m tools.schemas"""

import json
from pathlib import Path

from opledger.domain.codec import EVENT_MODELS, schema_version
from opledger.frameworks.mindspore.schema import SCHEMA as MINDSPORE
from opledger.frameworks.paddle.formats.schema import SCHEMA as PADDLE
from opledger.sources.operator_file.format import json_schema as operator_file_schema

FOLDER = Path(__file__).parent.parent / "schemas"
DRAFT = "https://json-schema.org/draft/2020-12/schema"


def event_schema(type: str) -> dict:
    schema = EVENT_MODELS[type].model_json_schema()
    schema["properties"]["type"] = {"const": type}
    schema["properties"]["v"] = {"const": schema_version(type)}
    return {"$schema": DRAFT, **schema, "title": type}


def as_text(schema: dict) -> str:
    return json.dumps(schema, indent=2, sort_keys=True) + "\n"


def generate() -> dict[str, str]:
    """The text of each file, by its path under schemas/."""
    return {
        **{
            f"events/{type}.v{schema_version(type)}.json": as_text(event_schema(type))
            for type in EVENT_MODELS
        },
        "operator-file.json": as_text(operator_file_schema()),
        **{f"{schema.name}.proto": schema.text() for schema in (MINDSPORE, PADDLE)},
    }


if __name__ == "__main__":
    for name, text in generate().items():
        (FOLDER / name).parent.mkdir(exist_ok=True)
        (FOLDER / name).write_bytes(text.encode())
