"""Telling a person what of their chat the model was not sent."""

from envoy_flask.providers.window import Fitted


def left_out(fitted: Fitted, refused_files: int) -> str | None:
    def count(number: int, noun: str) -> str:
        return f"{number} {noun}{' was' if number == 1 else 's were'}"

    changes = []
    if fitted.shortened:
        changes.append(f"{count(fitted.shortened, 'old tool result')} shortened")
    if fitted.dropped_turns:
        changes.append(f"{count(fitted.dropped_turns, 'early turn')} left out")
    notes = [f"To fit the model's window, {' and '.join(changes)}."] if changes else []
    if refused_files:
        notes.append(
            f"The provider refused an image or a PDF, so {count(refused_files, 'file')} left out."
        )
    return " ".join(notes) or None
