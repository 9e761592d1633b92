"""Leading a browser from an address that only takes a form to the page that the form is on.

A form that is answered with a page, such as a refusal or a new secret, leaves its own address in
the address bar. People open that again: from history, a restored tab, or after signing in.
"""

from flask import current_app, redirect, request, url_for
from werkzeug import Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import Rule

from envoy_flask.blueprints.current import is_api_request, rt


def lead_to_the_page() -> Response | None:
    if request.method not in ("GET", "HEAD") or not _may_be_a_forms_address():
        return None
    adapter = current_app.create_url_adapter(request)
    assert adapter
    try:
        form, values = adapter.match(method="POST", return_rule=True)
    except HTTPException:
        return None
    if "GET" in (form.methods or ()) or not _is_of_the_pages(form):
        return None
    if request.url_rule and request.url_rule.rule == form.rule:
        return None
    page = _page_of(form)
    return redirect(url_for(page.endpoint, **{name: values[name] for name in page.arguments}), 303)


def _may_be_a_forms_address() -> bool:
    if rule := request.url_rule:
        # `/webhooks/channels` would otherwise be read as `/webhooks/<webhook_id>`.
        return bool(rule.arguments) and _is_of_the_pages(rule)
    return isinstance(request.routing_exception, MethodNotAllowed)


def _is_of_the_pages(rule: Rule) -> bool:
    is_ours = rule.endpoint.startswith(("envoy.", "accounts.") if rt.standalone else "envoy.")
    return is_ours and not rule.endpoint.startswith("envoy.mcp.") and not is_api_request()


def _page_of(form: Rule) -> Rule:
    """The nearest page above it, or else the index of its section, or else the first page."""
    pages = [
        rule
        for rule in current_app.url_map.iter_rules()
        if "GET" in (rule.methods or ()) and not rule.websocket and _is_of_the_pages(rule)
    ]
    if above := [page for page in pages if form.rule.startswith(f"{page.rule}/")]:
        return max(above, key=lambda page: len(page.rule))
    named = {page.endpoint: page for page in pages if not page.arguments}
    return named.get(f"{form.endpoint.rpartition('.')[0]}.index", named["envoy.chats.home"])
