"""The inbox, and the forms that decide on a call or edit it."""

from envoy_flask.blueprints.approving import approvals, call_editor, notifications

BLUEPRINTS = [approvals.bp, call_editor.bp, notifications.bp]
