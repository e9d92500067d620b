"""Getting a STAC item's JSON, and the addresses of its assets."""

import datetime
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

lazy from pystac.utils import make_absolute_href

from landclass._util.paths import from_file_url, is_local, is_remote
from landclass.errors import InputError
from landclass.scenes.downloads.package import MAX_METADATA_BYTES
lazy from landclass.scenes.downloads.contents import stated_date
lazy from landclass.scenes.remote import download

type Json = Mapping[str, Any]

_MAX_COLLECTION_BYTES = 256 << 20


class ItemInMemory(str):
    """Stands for an item from Python wherever a path is expected.

    As text it is only a name, so the item's signed links reach no record.
    """

    item: Json
    #: The file or the address that it was listed in, if landclass read that itself.
    origin: str | None = None
    #: Gives a newly signed link in place of one that has expired, if its catalogue can.
    renew: Callable[[str], str] | None = None

    @classmethod
    def of(cls, item: Any, origin: str | None = None) -> ItemInMemory:
        """Wrap a `pystac.Item` or its dict."""
        if not isinstance(item, Mapping):
            item = item.to_dict(transform_hrefs=False)  # which would fetch the item's catalogue
        path = cls(f"stac://{item.get('id', 'item')}.json")
        path.item, path.origin = item, origin
        return path

    @property
    def date(self) -> datetime.date | None:
        """The day of acquisition that the item states."""
        properties = self.item.get("properties") or {}
        return stated_date(properties.get("datetime") or properties.get("start_datetime"))

    def __str__(self) -> str:
        return self


def item_ids(paths: Iterable[str]) -> list[str]:
    """List the ids of the STAC items among the paths that a scene was read from."""
    ids = [path.item.get("id", "item") for path in paths if isinstance(path, ItemInMemory)]
    return list(dict.fromkeys(ids))


def is_item(value: Any) -> bool:
    """Tell whether a value is a `pystac.Item` or the dict of one."""
    if isinstance(value, Mapping):
        return value.get("type") == "Feature" and "assets" in value
    return hasattr(type(value), "get_assets") and hasattr(value, "properties")


def items_of(value: Any) -> list[Any] | None:
    """List the items of a `pystac.ItemCollection`, its dict or a search; else give None."""
    if isinstance(value, Mapping):
        return list(value["features"]) if value.get("type") == "FeatureCollection" else None
    if hasattr(type(value), "item_collection"):  # a search of pystac-client
        value = value.item_collection()
    return list(value) if type(value).__name__ == "ItemCollection" else None


def items_at(path: str) -> list[ItemInMemory] | None:
    """Read the items of an ItemCollection's file or address. Give None for any other scene."""
    if isinstance(path, ItemInMemory):
        return None
    name = path.split("?")[0].lower() if is_remote(path) else path.lower()
    is_listing = is_remote(path) and name.rstrip("/").endswith(("/items", "/search"))
    if not is_listing and not name.endswith((".json", ".geojson")):
        return None
    items: list[ItemInMemory] = []
    page: str | None = path
    read = set()
    while page and page not in read:
        read.add(page)
        try:
            content = json.loads(read_file(page, _MAX_COLLECTION_BYTES))
        except (OSError, ValueError) as error:
            raise InputError(f"{page}: cannot be read as JSON ({error}). Check it.") from None
        features = items_of(content)
        if features is None:
            return None
        if not features and not items:
            raise InputError(f"{path}: holds no items. Search again over more ground or days.")
        items += [ItemInMemory.of(feature, page) for feature in features]
        page = _next_page(content, page) if is_remote(page) else None
    return items


def _next_page(content: Json, address: str) -> str | None:
    for link in content.get("links") or ():
        if link.get("rel") != "next":
            continue
        if link.get("method", "GET") != "GET":
            raise InputError(
                f"{address}: is only the first page of a search. "
                "Give the search as 'series: {catalog: URL, collection: NAME}'."
            )
        return str(urljoin(address, link["href"]))
    return None


def read_item(path: str) -> tuple[Json, str | None]:
    """Give an item's JSON, and the address from which its relative links count, if it has one."""
    if isinstance(path, ItemInMemory):
        links = path.item.get("links") or ()
        own = [link["href"] for link in links if link.get("rel") == "self"]
        if path.origin and not (own and is_remote(own[0])):
            return path.item, path.origin
        return path.item, own[0] if own else None
    item = json.loads(read_file(path))
    if not is_item(item):
        raise ValueError(f"its type is {item.get('type')}")
    return item, path


def read_file(address: str, max_bytes: int = MAX_METADATA_BYTES) -> bytes:
    """Read a small file, whether it is on this computer or not."""
    if is_local(address):
        return Path(address).read_bytes()
    return download(address, max_bytes)


def addresses(asset: Json, base: str | None, fetched: bool) -> list[str]:
    """List an asset's link and its alternates in the order in which to try them.

    A copy on this computer comes first. An item that was `fetched` from a server may not name one.
    """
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
