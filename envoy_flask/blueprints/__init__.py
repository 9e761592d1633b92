"""HTTP. Views are thin: they parse, call a lower layer, and render.

The subpackages hold the views, mounted under one blueprint as `envoy.<name>.<view>`. The modules
here serve all of them: `guard` stands before each view, and `failures` behind.
"""

from flask import Blueprint

from envoy_flask.blueprints import (
    admin,
    api,
    approving,
    chat,
    connections,
    failures,
    guard,
    mcp,
    once,
    operating,
    probes,
    sidebar,
    tokens,
    view,
)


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
    for area in (admin, api, approving, chat, mcp, operating):
        for blueprint in area.BLUEPRINTS:
            envoy.register_blueprint(blueprint)
    for module in (connections, probes, sidebar, tokens):
        envoy.register_blueprint(module.bp)
    return envoy


def govern(blueprint: Blueprint) -> None:
    """Give a blueprint, and nothing else of the host's, Envoy's guard, headers and error pages."""
    blueprint.url_value_preprocessor(guard.stand_in_for_host_csrf)
    blueprint.before_request(guard.admit)
    blueprint.before_request(once.answer_a_repeat)
    blueprint.after_request(once.keep_the_answer)
    blueprint.after_request(guard.add_headers)
    blueprint.context_processor(lambda: {"envoy": view.View()})
    blueprint.register_error_handler(Exception, failures.respond)
