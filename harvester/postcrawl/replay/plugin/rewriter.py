"""The mixin that pywb's rules put in front of each of its rewriters. Its methods have pywb's names."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from importlib import resources
from typing import IO, TYPE_CHECKING, Any

from . import scripts

if TYPE_CHECKING:
    _PywbRewriter = Any
else:
    _PywbRewriter = object

PYWB_VERSION = "2.10.0"

_MODULE, _MODULE_WORKER = "esm_", "wkrm_"
_WORKERS = (_MODULE_WORKER, "wkr_")
_BYTES = "iso-8859-1"  # As in pywb, a script is changed without being decoded.
_WOMBAT = "/wombat.js'> </script>"
_OTHER_SCRIPT_TYPES = ("text/x-javascript", "text/ecmascript", "application/ecmascript", "text/jscript")
_INLINE = {"module": scripts.module, "importmap": scripts.import_map}


class _ByMediaType(dict[str, str]):
    """pywb looks a media type up as the server spelt it, but a browser ignores its case and spaces."""

    def get(self, media_type: str, default: Any = None) -> Any:
        return super().get(media_type.strip().lower(), default)


def rules() -> dict[str, Any]:
    """Return pywb's own rules with the mixin added. pywb uses only the first that matches a URL."""
    import pywb  # type: ignore[import-not-found]
    import yaml  # type: ignore[import-untyped]

    # The mixin and page.js replace private methods. Another version could pass them by, and show blank pages.
    if pywb.__version__ != PYWB_VERSION:
        raise SystemExit(f"Harvester needs pywb {PYWB_VERSION}, and this is {pywb.__version__}")
    # pywb knows three of the types under which a browser runs a script, and would leave the others as they are.
    from pywb.rewrite.default_rewriter import DefaultRewriter  # type: ignore[import-not-found]

    DefaultRewriter.rewrite_types = _ByMediaType(
        DefaultRewriter.rewrite_types | dict.fromkeys(_OTHER_SCRIPT_TYPES, "js")
    )
    own: dict[str, Any] = yaml.safe_load((resources.files("pywb") / "rules.yaml").read_bytes())
    own["rules"].append({"url_prefix": "", "rewrite": {}})
    for rule in own["rules"]:
        if "rewrite" in rule and "mixin" not in rule["rewrite"]:
            # With no mixin_type, pywb would take a file of any type that it does not rewrite for JSON.
            rule["rewrite"] |= {"mixin": f"{__name__}:Modules", "mixin_type": None}
    return own


class Modules(_PywbRewriter):  # type: ignore[misc]
    _script_type = ""  # The type is that of the script element that is open.
    _names_module = False  # This is true while a tag that names a module is being rewritten.
    _page: scripts.Setting
    head_insert: str | None

    def rewrite_text_stream_to_gen(self, stream: IO[bytes], rwinfo: Any) -> Iterator[bytes]:
        urls = self.url_rewriter
        modifier = urls.wburl.mod
        if rwinfo.text_type == "html":
            self._page = _setting(urls, urls.rewrite_opts["cdx"]["timestamp"])
            # pywb's inject_scripts would come after wombat has started, which is too late to change its methods.
            ours = "".join(f"<script src='{self._page.static}{name}'></script>" for name in ("page.js", "routes.js"))
            self.head_insert = (self.head_insert or "").replace(_WOMBAT, _WOMBAT + ours, 1)
        elif rwinfo.text_type in ("js", "js-worker"):
            with contextlib.closing(stream):
                text = b"".join(iter(lambda: stream.read(65536), b"")).decode(_BYTES)
            setting = _setting(urls, urls.wburl.timestamp)
            if modifier in (_MODULE, _MODULE_WORKER):
                yield scripts.module(text, setting).encode(_BYTES)
                return
            stream = io.BytesIO(scripts.classic(text, setting).encode(_BYTES))
        yield from super().rewrite_text_stream_to_gen(stream, rwinfo)

    def _rewrite_tag_attrs(self, tag: str, attributes: list[tuple[str, str | None]], *more: bool) -> Any:
        said = {name: (value or "").strip().lower() for name, value in attributes if name in ("type", "rel")}
        self._script_type = said.get("type", "") if tag == "script" else ""
        self._names_module = self._script_type == "module" or "modulepreload" in said.get("rel", "").split()
        try:
            return super()._rewrite_tag_attrs(tag, attributes, *more)
        finally:
            self._names_module = False

    def handle_endtag(self, tag: str) -> None:
        self._script_type = ""
        super().handle_endtag(tag)

    def _rewrite_url(self, value: str, *more: Any, **named: Any) -> Any:
        if self._names_module and value:
            return self._in_page().address(value)
        return super()._rewrite_url(value, *more, **named)

    def parse_data(self, data: str) -> None:
        if (change := _INLINE.get(self._script_type)) and self.cdata_elem and data.strip():
            data = change(data, self._in_page())
        super().parse_data(data)

    def _rewrite_script(self, text: str, *more: Any, **named: Any) -> Any:
        return super()._rewrite_script(scripts.classic(text, self._in_page()), *more, **named)

    def _in_page(self) -> scripts.Setting:
        return self._page._replace(base=self.url_rewriter.wburl.url)  # A base element changes it.


def _setting(urls: Any, time: str) -> scripts.Setting:
    is_worker = urls.wburl.mod in _WORKERS
    prefix = f"{urls.full_prefix}{time}{_MODULE_WORKER if is_worker else _MODULE}/"
    return scripts.Setting(urls.wburl.url, prefix, f"{urls.pywb_static_prefix}harvester/", is_worker)
