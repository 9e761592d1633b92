"""HTTP. Views are thin: they parse, call a lower layer, and render.

Each module here that has a `bp` is mounted under the `envoy` blueprint, so its endpoints are
`envoy.<bp name>.<view>`. `guard` stands before all of them and `failures` behind.
"""

import importlib
import pkgutil

from flask import Blueprint

from envoy_flask.blueprints import failures, guard, view


def build_blueprint() -> Blueprint:
    envoy = Blueprint(
        "envoy",
        "envoy_flask",
        template_folder="templates",
        static_folder="static",
        static_url_path="/envoy-static",
    )
    govern(envoy)
    envoy.before_app_request(failures.answer_stray_api_request)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "bp"):
            envoy.register_blueprint(module.bp)
    return envoy


def govern(blueprint: Blueprint) -> None:
    """Give a blueprint, and nothing else of the host's, Envoy's guard, headers and error pages."""
    blueprint.url_value_preprocessor(guard.stand_in_for_host_csrf)
    blueprint.before_request(guard.admit)
    blueprint.after_request(guard.add_headers)
    blueprint.context_processor(lambda: {"envoy": view.View()})
    blueprint.register_error_handler(Exception, failures.respond)
