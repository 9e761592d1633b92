"""The standalone app's own pages, behind the same guard as Envoy's."""

from flask import Blueprint

from envoy_flask.blueprints import govern
from envoy_flask.blueprints.tokens import refuse_tokens
from envoy_flask.standalone.pages import password, setup, signing_in, single_sign_on, users


def build_blueprint(*, has_provider: bool) -> Blueprint:
    accounts = Blueprint("accounts", __name__)
    govern(accounts)
    accounts.before_request(refuse_tokens)
    for module in (password, setup, signing_in, users):
        accounts.register_blueprint(module.bp)
    if has_provider:
        accounts.register_blueprint(single_sign_on.bp)
    return accounts
