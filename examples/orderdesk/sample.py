"""`flask init`: the tables, sample orders, and logins with a new password."""

import secrets
from pathlib import Path

import click
import flask_migrate
from flask import current_app
from flask.cli import with_appcontext
from werkzeug.security import generate_password_hash

from .models import Order, User, db

AUTOMATION = Path(__file__).with_name("automation.toml")
JOBS = {"agent": ["support"], "finance": ["finance"], "admin": ["admin", "support"]}
ORDERS = {
    "north": [
        (1041, "Customer 11", "Desk lamp", 4900),
        (1042, "Customer 12", "Standing desk", 124_000),
        (1043, "Customer 13", "Office chair", 38_500),
        (1044, "Customer 14", "Monitor arm", 11_900),
    ],
    "south": [
        (2041, "Customer 21", "Espresso machine", 89_000),
        (2042, "Customer 22", "Milk jug", 2400),
    ],
}


@click.command("init")
@with_appcontext
def init() -> None:
    """Set the desk up. Run again, it keeps the orders and changes the password."""
    flask_migrate.upgrade()
    current_app.cli.main(["envoy", "upgrade"], standalone_mode=False)

    password = secrets.token_urlsafe(12)
    password_hash = generate_password_hash(password)
    if db.session.scalar(db.select(User).limit(1)) is None:
        _add_samples(password_hash)
    db.session.execute(db.update(User).values(password_hash=password_hash))
    db.session.commit()
    for admin in db.session.scalars(db.select(User).where(User.name.endswith("-admin"))).all():
        options = ["--owner", admin.company, "--as", admin.get_id()]
        current_app.cli.main(["envoy", "import", str(AUTOMATION), *options], standalone_mode=False)
    click.echo(f"Logins: {', '.join(db.session.scalars(db.select(User.name)))}")
    click.echo(f"Password: {password}")


def _add_samples(password_hash: str) -> None:
    for company, orders in ORDERS.items():
        db.session.add_all(
            User(name=f"{company}-{job}", password_hash=password_hash, company=company, roles=roles)
            for job, roles in JOBS.items()
        )
        db.session.add_all(
            Order(id=number, company=company, customer=customer, item=item, total_cents=cents)
            for number, customer, item, cents in orders
        )
