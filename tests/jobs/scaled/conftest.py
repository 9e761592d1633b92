import pytest


@pytest.fixture
def database_url(postgres, postgres_template):
    """Always PostgreSQL here."""
    return postgres.create_database(like=postgres_template)
