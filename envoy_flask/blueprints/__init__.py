"""HTTP. Views are thin: they parse, call a lower layer, and render.

Each module's `bp` is mounted under one blueprint, and its views are `envoy.<name>.<view>`. `guard`
stands before each view, and `failures` behind.
"""

import importlib
import pkgutil

from flask import Blueprint

from envoy_flask.blueprints import failures, form_addresses, guard, once, owner_view, static, view


def build_blueprint() -> Blueprint:
    envoy = Blueprint("envoy", "envoy_flask", template_folder="templates")
    envoy.add_url_rule("/envoy-static/<version>/<path:filename>", "static", static.send)
    govern(envoy)
    envoy.before_app_request(failures.answer_stray_api_request)
    envoy.before_app_request(form_addresses.lead_to_the_page)
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        if blueprint := getattr(importlib.import_module(module.name), "bp", None):
            envoy.register_blueprint(blueprint)
    return envoy


def govern(blueprint: Blueprint) -> None:
    """Give a blueprint, and nothing else of the host's, Envoy's guard, headers and error pages."""
    blueprint.url_value_preprocessor(guard.stand_in_for_host_csrf)
    blueprint.before_request(guard.admit)
    blueprint.before_request(once.answer_a_repeat)
    blueprint.after_request(once.keep_the_answer)
    blueprint.after_request(guard.add_headers)
    blueprint.context_processor(view.template_context)
    blueprint.context_processor(owner_view.template_context)
    blueprint.register_error_handler(Exception, failures.respond)
