"""The patches that a release applies to PIR files of older versions as it loads them."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opledger.domain.errors import OpledgerWarning
from opledger.runtimes.paddle.pir import saved_type, short_name

_FIRST_PATCHED_VERSION = 2


def pir_patches(documents: Sequence[str], pir_version: int) -> dict[str, list[dict[str, Any]]]:
    """The patches, by the PIR version that each leads to.

    Paddle applies number N to a file of version N too, unless that is its own version.

    The library holds the documents in the order of their numbers, without the numbers. One more
    than there are versions is number 0: work towards the next version, which is not applied.
    """
    from ruamel.yaml import YAML

    versions = range(_FIRST_PATCHED_VERSION, pir_version + 1)
    unreleased = len(documents) - len(versions)
    if unreleased not in (0, 1):
        warnings.warn(
            f"found {len(documents)} patches for PIR version {pir_version}, and cannot tell "
            "which version each is for; none is recorded",
            OpledgerWarning,
            stacklevel=2,
        )
        return {}
    loader = YAML(typ="safe", pure=True)  # the C parser rejects Paddle's `pir::` in flow style
    return {
        str(version): list(_actions(loader.load(document)))
        for version, document in zip(versions, documents[unreleased:], strict=True)
    }


def _actions(document: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for patch in document["op_patches"] or ():
        for action in patch["actions"]:
            fact = {"op": short_name(patch["op_name"]), "action": action["action"]}
            if "object" in action:
                fact["name"] = action["object"]
            data = action.get("data")
            if isinstance(data, list) and data:
                fact |= {"type": saved_type(data[0]["type"]) + "[]", "length": len(data)}
                if all("data" in item for item in data):
                    fact["value"] = [item["data"] for item in data]
            elif "type" in action:
                fact["type"] = saved_type(action["type"])
                if data is not None:
                    fact["value"] = data in (True, "true") if fact["type"] == "bool" else data
            yield fact
