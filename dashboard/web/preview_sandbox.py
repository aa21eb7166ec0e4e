"""Serves an untrusted docs file in a CSP sandbox, so that it has an origin of its own."""

import mimetypes
import re
from pathlib import Path

from django.http import FileResponse, HttpResponse
from django.http.response import HttpResponseBase

# A sandboxed page has no storage or cookies, and Sphinx's search and themes use them unguarded.
_STAND_INS = b"""<script>(() => {
for (const name of ["localStorage", "sessionStorage"]) {
  const items = new Map();
  Object.defineProperty(window, name, {value: {
    getItem: (key) => items.get(String(key)) ?? null,
    setItem: (key, value) => void items.set(String(key), String(value)),
    removeItem: (key) => void items.delete(String(key)),
    clear: () => items.clear(),
    key: (index) => [...items.keys()][index] ?? null,
    get length() { return items.size; },
  }});
}
Object.defineProperty(document, "cookie", {get: () => "", set: () => {}});
})()</script>"""
_FIRST_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)
# Browsers refuse to open a sandboxed page under any stricter one.
OPENER_POLICY = {"Cross-Origin-Opener-Policy": "unsafe-none"}
_LARGEST_PAGE = 32 * 2**20  # a larger one is streamed as it is
_TYPES = mimetypes.MimeTypes()  # without the machine's own tables


def serve_sandboxed(blob: Path, name: str, root: str, headers: dict[str, str]) -> HttpResponseBase:
    """Serve a preview's file. Its scripts and forms can reach only `root`, the preview's URL."""
    kind, packing = _TYPES.guess_type("/" + name)
    kind = "text/plain" if name.endswith((".rst", ".md")) else kind
    kind = kind if kind and not packing else "application/octet-stream"
    kind += "; charset=utf-8" if kind.startswith("text/") else ""
    headers = headers | OPENER_POLICY
    response: HttpResponseBase
    if kind.startswith("text/html") and blob.stat().st_size <= _LARGEST_PAGE:
        page = _FIRST_SCRIPT.sub(lambda tag: _STAND_INS + tag[0], blob.read_bytes(), count=1)
        response = HttpResponse(page, content_type=kind, headers=headers)
    else:
        response = FileResponse(
            blob.open("rb"), content_type=kind, headers=headers, filename=Path(name).name
        )
    response["Content-Security-Policy"] = (
        "sandbox allow-scripts allow-forms allow-popups allow-downloads; "
        f"connect-src {root}; form-action {root}; frame-src {root}; worker-src blob:"
    )
    # To the browser, the page and its own files are now of different origins.
    response["Access-Control-Allow-Origin"] = "*"
    response["Referrer-Policy"] = "no-referrer"
    response["X-Robots-Tag"] = "noindex"
    return response
