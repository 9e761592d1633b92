"""Over `rediss://`, Celery checks the server's certificate as the bus does."""

import ssl

import pytest

from envoy_flask.jobs.scaled.runner import own_celery


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("", ssl.CERT_REQUIRED),
        ("?ssl_ca_certs=/ca.pem", ssl.CERT_REQUIRED),
        ("?ssl_cert_reqs=none", ssl.CERT_NONE),
    ],
)
def test_certificate_is_required_unless_the_url_says_otherwise(query, wanted):
    celery = own_celery(f"rediss://:password@127.0.0.1:6380/0{query}")
    for connection in (celery.connection_for_read(), celery.connection_for_write()):
        assert connection.ssl["ssl_cert_reqs"] == wanted
