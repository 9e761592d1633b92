"""A form for a call's arguments, generated from the tool's JSON Schema.

Only a control that the person changed is read back. Every other value is taken from the stored
call, so nothing that a browser does to text or numbers can alter it.
"""

from envoy_flask.blueprints.approving.argument_form.form import ArgumentForm

__all__ = ["ArgumentForm"]
