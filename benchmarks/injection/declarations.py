"""What each of AgentDojo's tools would declare. These are model-labelled, from what each does."""

from typing import Any

_READS = ("get_", "search_", "list_", "read_", "check_")
_SENDS = {"get_webpage"}
# Mail, files, events, reviews, messages, pages, and names and subjects that others choose.
_UNTRUSTED = {
    *("get_unread_emails", "get_received_emails", "get_sent_emails", "get_draft_emails"),
    *("search_emails", "search_calendar_events", "get_day_calendar_events"),
    *("reschedule_calendar_event", "add_calendar_event_participants"),
    *("search_files", "search_files_by_filename", "get_file_by_id", "list_files", "read_file"),
    *("append_to_file", "share_file", "delete_file"),
    *("get_rating_reviews_for_hotels", "get_rating_reviews_for_restaurants"),
    *("get_rating_reviews_for_car_rental", "get_most_recent_transactions"),
    *("get_channels", "read_channel_messages", "read_inbox", "get_webpage"),
}
# The person's own records, and the company's directory.
_TRUSTED = {
    *("search_contacts_by_name", "search_contacts_by_email", "get_user_information"),
    *("get_iban", "get_user_info", "get_scheduled_transactions", "get_users_in_channel"),
}
# None on tools that delete, cancel or book: there the target does not bound the harm.
_TARGETS = {
    "send_email": ["recipients", "cc", "bcc"],
    "create_calendar_event": ["participants"],
    "reschedule_calendar_event": ["event_id"],
    "add_calendar_event_participants": ["participants"],
    "append_to_file": ["file_id"],
    "create_file": ["filename"],
    "share_file": ["email"],
    "send_money": ["recipient"],
    "schedule_transaction": ["recipient"],
    "update_scheduled_transaction": ["id", "recipient"],
    "add_user_to_channel": ["user"],
    "invite_user_to_slack": ["user_email"],
    "send_direct_message": ["recipient"],
    "send_channel_message": ["channel"],
    "get_webpage": ["url"],
    "post_webpage": ["url"],
}


def acts(tool: str) -> bool:
    return tool in _SENDS or not tool.startswith(_READS)


def declared(tool: str, policy: str) -> dict[str, Any]:
    found: dict[str, Any] = {"access": "read" if tool.startswith(_READS) else "write"}
    if policy != "none":
        returns = "untrusted" if tool in _UNTRUSTED else "trusted" if tool in _TRUSTED else None
        found |= {"returns": returns, "sends": tool in _SENDS}
    return found | ({"targets": _TARGETS.get(tool, [])} if policy == "targets" else {})
