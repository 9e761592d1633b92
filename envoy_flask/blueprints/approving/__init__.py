"""The inbox, and the forms that decide on a call or edit it."""
