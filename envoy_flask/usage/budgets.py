"""The check of spending caps before a step."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement, false, func, select
from sqlalchemy.orm import Session

from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.budget import EACH_USER, WHOLE_OWNER, Budget
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.replay import Attempt, Replay
from envoy_flask.db.tables.usage import VISITORS, DailyUsage, spender_of
from envoy_flask.errors import LimitReached
from envoy_flask.providers import Usage
from envoy_flask.usage import prices
from envoy_flask.usage.caps import Amounts, CapKind, caps_of, spent


@dataclass(frozen=True)
class _Purse:
    """The caps that apply to a step, with the usage and the other chats that count against them."""

    whose: str
    caps: Amounts
    usage: ColumnElement[bool]
    chats: ColumnElement[bool]
    replays: ColumnElement[bool]
    fix: str = ""
    is_private: bool = False
    """Whether its amounts are hidden from the person who reaches the cap."""


def check_step(session: Session, chat: Chat, model_id: str, free: bool) -> None:
    """Raise `LimitReached` if a cap forbids another step. Money caps spare a free model."""
    purses = [purse for purse in _purses(session, chat) if purse.caps]
    if not purses:
        return
    advisory_lock(session, f"budget:{chat.owner}")
    today = utc_now().date()
    for purse in purses:
        # In this order, a step that ends between the two is counted twice and never missed.
        under_way = _under_way(session, chat, purse)
        used = spent(session, today, DailyUsage.owner == chat.owner, purse.usage)
        for kind, cap in purse.caps.items():
            if kind.unit == "usd" and free:
                continue
            if kind.unit == "usd" and prices.cost_of(session, model_id, Usage(0, 0)) is None:
                if chat.user_id is None:
                    raise LimitReached("This site's budget does not cover this assistant.")
                raise LimitReached(
                    f"{purse.whose} {kind.period} cap is in dollars, and the price of {model_id} "
                    "is unknown. An operator can set it on the Prices page."
                )
            _check_cap(purse, kind, cap, used[kind], under_way[kind.unit], today)


def _check_cap(
    purse: _Purse, kind: CapKind, cap: float, used: float, under_way: float, today: date
) -> None:
    amount = "" if purse.is_private else f" of {kind.spell(cap)}"
    name = f"{purse.whose} {kind.period} cap{amount}"
    resets = f"It resets at 00:00 UTC on {kind.resets_on(today).isoformat()}."
    if round(used, 9) >= cap:
        raise LimitReached(f"{name} is used up. {resets} {purse.fix}".rstrip())
    if used + under_way >= cap:
        raise LimitReached(f"{name} will be used up by replies that are under way. {resets}")


def _purses(session: Session, chat: Chat) -> list[_Purse]:
    spender = VISITORS if chat.user_id is None else spender_of(chat.user_id)
    applies = Budget.subject.in_((WHOLE_OWNER, EACH_USER, spender))
    found = session.scalars(select(Budget).where(Budget.owner == chat.owner, applies))
    budgets = {budget.subject: budget for budget in found}
    if not budgets and chat.user_id is not None:
        return []
    shared = _Purse(
        "This site's" if chat.user_id is None else "Your organisation's",
        caps_of(budgets.get(WHOLE_OWNER)),
        DailyUsage.owner == chat.owner,
        Chat.owner == chat.owner,
        Replay.owner == chat.owner,
        "An operator can raise it.",
        is_private=chat.user_id is None,
    )
    if chat.user_id is None:
        return [shared, _visitors_purse(session, chat)]
    own = _Purse(
        "Your",
        caps_of(budgets.get(EACH_USER), budgets.get(spender)),
        DailyUsage.spender == spender,
        Chat.user_id == chat.user_id,
        Replay.user_id == chat.user_id,
        "An admin can raise it.",
    )
    return [shared, own]


def _visitors_purse(session: Session, chat: Chat) -> _Purse:
    theirs = (Assistant.owner == chat.owner, Assistant.key == chat.assistant)
    cap = session.scalar(select(Assistant.daily_tokens).where(*theirs))
    return _Purse(
        "This assistant's",
        {} if cap is None else {CapKind("daily", "tokens"): cap},
        (DailyUsage.spender == VISITORS) & (DailyUsage.assistant == chat.assistant),
        Chat.user_id.is_(None) & (Chat.assistant == chat.assistant),
        false(),
    )


def _under_way(session: Session, chat: Chat, purse: _Purse) -> dict[str, float]:
    """The input of other chats' and replays' steps, which is spent though not yet charged."""
    model = func.coalesce(Message.model, Chat.model)
    of_chats = (
        select(model, func.sum(Message.input_estimate), func.count())
        .join(Chat, Chat.id == Message.chat_id)
        .where(Message.status == "running", Chat.id != chat.id)
        .where(Chat.owner == chat.owner, purse.chats)
        .group_by(model)
    )
    of_replays = (
        select(Attempt.model, func.sum(Attempt.input_estimate), func.count())
        .join(Replay, Replay.id == Attempt.replay_id)
        .where(Attempt.status == "running", Attempt.input_estimate > 0)
        .where(Replay.owner == chat.owner, purse.replays)
        .group_by(Attempt.model)
    )
    running = session.execute(of_chats.union_all(of_replays)).all()
    # Priced as steps of average size, since one request of their sum might cross a price tier.
    costs = (
        steps * (prices.cost_of(session, model_id, Usage(tokens // steps, 0)) or 0)
        for model_id, tokens, steps in running
    )
    in_dollars = any(kind.unit == "usd" for kind in purse.caps)
    return {"tokens": sum(row[1] for row in running), "usd": sum(costs) if in_dollars else 0}
