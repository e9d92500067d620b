"""Talking to a STAC catalogue: searching it, and keeping its links signed."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any
from urllib.parse import urljoin, urlsplit

lazy from pystac import STACError, STACTypeError
lazy from pystac_client import Client
lazy from pystac_client.exceptions import APIError
lazy from pystac_client.stac_api_io import StacApiIO
lazy from pystac_client.warnings import DoesNotConformTo
lazy from urllib3 import Retry

from landclass.errors import InputError, choices
from landclass.scenes.downloads.items import ItemInMemory

#: The id on the Planetary Computer's landing page. Its links need a token.
_PLANETARY_COMPUTER = "microsoft-pc"
_TIMEOUT = 60  # seconds
_RETRIES = 5
_BUSY = 429, 500, 502, 503, 504
_PAGE_SIZE = 100
_renewing = threading.Lock()


class Catalogue:
    """A STAC API. It can be pickled, and a copy makes its own connection."""

    def __init__(self, url: str) -> None:
        self.url = url
        #: The newest token of each collection, and the newest links of each item.
        self._tokens: dict[str, str] = {}
        self._links: dict[str, dict[str, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalogue, (self.url,)

    @cached_property
    def _io(self) -> Any:
        # It waits as long as Retry-After asks. A search is a POST, but safe to repeat.
        retry = Retry(
            _RETRIES, connect=1, backoff_factor=0.5, status_forcelist=_BUSY, allowed_methods=None
        )
        return StacApiIO(timeout=_TIMEOUT, max_retries=retry)

    @cached_property
    def _client(self) -> Any:
        return Client.open(self.url, stac_io=self._io, timeout=_TIMEOUT)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Turn the failure of a request into an `InputError`."""
        try:
            yield
        except InputError:
            raise
        except (APIError, OSError) as error:
            raise InputError(
                f"{self.url}: the catalogue did not answer as it should ({str(error)[:300]}). "
                "Check the address and the connection, or try again later."
            ) from None
        except (DoesNotConformTo, STACError, STACTypeError, ValueError, LookupError) as error:
            raise InputError(
                f"{self.url}: is not a STAC API that can be searched ({str(error)[:100]}). "
                "Give the address of its landing page as 'catalog'."
            ) from None

    def search(self, **query: Any) -> list[dict[str, Any]]:
        """Fetch the items of every page of a search. `query` is as for pystac-client."""
        with self._asking():
            return list(self._client.search(limit=_PAGE_SIZE, **query).items_as_dicts())

    def require_collections(self, names: list[str]) -> None:
        """Raise an `InputError` if the catalogue lists its collections, and lacks one of these."""
        try:
            with self._asking(), warnings.catch_warnings(action="ignore"):
                link = self._client.get_single_link("data")
                address = link.href if link else f"{self.url.rstrip('/')}/collections"
                pages = self._io.get_pages(address)
                known = [entry["id"] for page in pages for entry in page["collections"]]
        except InputError:
            return
        missing = [name for name in names if name not in known]
        if known and missing:
            raise InputError(
                f"{self.url} has no collection '{missing[0]}'. {choices(missing[0], known)}"
            )

    def readable(self, item: dict[str, Any]) -> ItemInMemory:
        """Make an item into a scene's path, with links that are signed and can be renewed."""
        collection = item.get("collection", "")
        renew = partial(self.searched_again, collection, item["id"])
        if self._client.id == _PLANETARY_COMPUTER:
            renew = partial(self.with_token, collection)
            for asset in item["assets"].values():
                if self._takes_token(asset["href"]):
                    asset["href"] = self.with_token(collection, asset["href"])
        path = ItemInMemory.of(item, self.url)
        path.renew = renew
        return path

    def _takes_token(self, link: str) -> bool:
        """A token goes only to the catalogue's own host and to Azure's storage."""
        parts = urlsplit(link)
        host = parts.hostname or ""
        is_own = host == urlsplit(self.url).hostname or host.endswith(".blob.core.windows.net")
        return is_own and not parts.query

    def with_token(self, collection: str, link: str) -> str:
        """Sign a link with the collection's token, which is renewed if the link has it already."""
        address, _, stale = link.partition("?")
        with _renewing, self._asking():
            if self._tokens.get(collection, stale) == stale:
                endpoint = urljoin(self.url, f"/api/sas/v1/token/{collection}")
                self._tokens[collection] = self._io.read_json(endpoint)["token"]
            return f"{address}?{self._tokens[collection]}"

    def searched_again(self, collection: str, item_id: str, link: str) -> str:
        """Give an item's link as the catalogue signs it now. One search renews all its links."""
        address = link.partition("?")[0]
        with _renewing:
            if self._links.get(item_id, {}).get(address, link) == link:
                items = self.search(collections=[collection] if collection else None, ids=[item_id])
                fresh = [asset["href"] for item in items for asset in item["assets"].values()]
                self._links[item_id] = {own.partition("?")[0]: own for own in fresh}
            return self._links[item_id].get(address, link)
