"""Getting a STAC item's JSON, and the addresses of its assets."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from landclass._util.paths import from_file_url, is_local, is_remote
from landclass.errors import InputError
from landclass.scenes.downloads.package import MAX_METADATA_BYTES
from landclass.scenes.remote import download

Json = Mapping[str, Any]


class ItemInMemory(str):
    """Stands for an item from Python wherever a path is expected.

    As text it is only a name, so the item's signed links reach no record.
    """

    item: Json

    @classmethod
    def of(cls, item: Any) -> "ItemInMemory":
        """Wrap a `pystac.Item` or its dict."""
        if not isinstance(item, Mapping):
            item = item.to_dict(transform_hrefs=False)  # which would fetch the item's catalogue
        path = cls(f"stac://{item.get('id', 'item')}.json")
        path.item = item
        return path

    def __str__(self) -> str:
        return self


def is_item(value: Any) -> bool:
    """Tell whether a value is a `pystac.Item` or the dict of one."""
    if isinstance(value, Mapping):
        return value.get("type") == "Feature" and "assets" in value
    return hasattr(type(value), "get_assets") and hasattr(value, "properties")


def read_item(path: str) -> tuple[Json, str | None]:
    """Give an item's JSON, and the address from which its relative links count, if it has one."""
    if isinstance(path, ItemInMemory):
        links = path.item.get("links") or ()
        own = [link["href"] for link in links if link.get("rel") == "self"]
        return path.item, own[0] if own else None
    item = json.loads(read_file(path))
    if not is_item(item):
        raise ValueError(f"its type is {item.get('type')}")
    return item, path


def read_file(address: str) -> bytes:
    """Read a small file, whether it is on this computer or not."""
    if is_local(address):
        return Path(address).read_bytes()
    return download(address, MAX_METADATA_BYTES)


def addresses(asset: Json, base: str | None, fetched: bool) -> list[str]:
    """List an asset's link and its alternates in the order in which to try them.

    A copy on this computer comes first. An item that was `fetched` from a server may not name one.
    """
    from pystac.utils import make_absolute_href

    found = []
    for link in [asset, *(asset.get("alternate") or {}).values()]:
        if "href" not in link:
            continue
        address = from_file_url(link["href"])
        if is_local(address) and not Path(address).is_absolute():
            address = make_absolute_href(address, base and from_file_url(base))
        found.append(address)
    if fetched:
        found = [address for address in found if is_remote(address)]
        if not found:
            raise InputError(
                "is on a server but names a file on this computer. Download the item to use it."
            )
    return sorted(found, key=lambda address: not (is_local(address) and Path(address).exists()))
