"""A STAC API on loopback, with signed assets. It runs as a script, in a process of its own.

GDAL holds the interpreter's lock while it opens a file, so a thread could not serve it. The folder
holds the assets, `items.json` and `state.json`; each request is added to `log.jsonl`.
"""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = 2
LOCK = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    folder: Path
    searches = 0

    def reply(self, status, body=b"", **headers):
        entry = {"method": self.command, "path": self.path.partition("?")[0], "status": status}
        with LOCK, open(self.folder / "log.jsonl", "a") as log:
            print(json.dumps(entry | {"range": self.headers.get("Range")}), file=log)
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        self.send_response(status)
        for key, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(key.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    @property
    def root(self):
        return f"http://127.0.0.1:{self.server.server_port}"

    def do_GET(self):
        path, _, query = self.path.partition("?")
        signature = f"sig={self.state['signature']}"
        if path == "/stac":
            return self.reply(200, self.landing_page())
        if path == "/stac/collections":
            return self.reply(200, {"collections": [{"id": "sentinel-2-l2a"}], "links": []})
        if path.startswith("/api/sas/v1/token/"):
            return self.reply(200, {"token": signature})
        if query != signature:
            return self.reply(403)
        file = self.folder / path[1:]
        if not file.is_file():
            return self.reply(404)
        content = file.read_bytes()
        asked = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked:
            return self.reply(200, content, Accept_Ranges="bytes")
        start, end = int(asked[1]), min(int(asked[2]) + 1, len(content))
        span = f"bytes {start}-{end - 1}/{len(content)}"
        return self.reply(206, content[start:end], Content_Range=span)

    do_HEAD = do_GET

    def landing_page(self):
        search = {"rel": "search", "type": "application/geo+json", "method": "POST"}
        return {
            "type": "Catalog",
            "id": self.state["id"],
            "stac_version": "1.0.0",
            "description": "For tests",
            "conformsTo": [f"https://api.stacspec.org/v1.0.0/{n}" for n in ("core", "item-search")],
            "links": [search | {"href": f"{self.root}/stac/search"}],
        }

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        Handler.searches += 1
        if self.state["throttles"] and Handler.searches % 2:
            return self.reply(429, Retry_After="0")
        items = json.loads((self.folder / "items.json").read_text())
        items = [item for item in items if matches(item, query)]
        start = query.get("start", 0)
        page, links = items[start : start + PAGE], []
        suffix = "" if self.state["id"] == "microsoft-pc" else f"?sig={self.state['signature']}"
        for item in page:
            for asset in item["assets"].values():
                asset["href"] = f"{self.root}/{asset['href']}{suffix}"
        if start + PAGE < len(items):
            following = {"rel": "next", "href": f"{self.root}/stac/search", "method": "POST"}
            links.append(following | {"body": query | {"start": start + PAGE}})
        return self.reply(200, {"type": "FeatureCollection", "features": page, "links": links})


def matches(item, query):
    first, last = query.get("datetime", "0/9").split("/")
    in_time = first <= item["properties"]["datetime"] <= last
    is_named = item["id"] in query.get("ids", [item["id"]])
    return in_time and is_named and item["collection"] in query["collections"]


if __name__ == "__main__":
    Handler.folder = Path(sys.argv[1])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
