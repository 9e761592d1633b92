"""The inbox, and the forms that decide on a call or edit it."""

from envoy_flask.blueprints.approving import approvals, call_editor

BLUEPRINTS = [approvals.bp, call_editor.bp]
