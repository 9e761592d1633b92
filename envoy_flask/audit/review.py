"""What admins review: ratings, and the calls that people declined or edited."""

from sqlalchemy.orm import Session

from envoy_flask.db.tables.feedback import Feedback
from envoy_flask.errors import Missing


def rating(session: Session, owner: str, feedback_id: str) -> Feedback:
    found = session.get(Feedback, feedback_id)
    if found is None or found.owner != owner:
        raise Missing("There is no such rating. It may have been taken back.")
    return found
