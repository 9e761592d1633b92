"""`doctor`'s check of single sign-on."""

from collections.abc import Iterator

from envoy_flask.operations.findings import Finding, failure, fine, warning
from envoy_flask.runtime import Runtime
from envoy_flask.standalone import accounts, sign_on


def check_sign_on(rt: Runtime) -> Iterator[Finding]:
    if not rt.standalone:
        return
    settings = rt.settings
    active = [account for account in accounts.everyone(rt.store) if account.is_active]
    if strays := [a.name for a in active if a.oidc_issuer not in (None, settings.oidc_issuer)]:
        yield warning(
            f"Linked to an issuer that is not in use: {', '.join(strays)}. "
            "Run: envoy-flask users link, or users unlink"
        )
    if not settings.oidc_issuer:
        return
    yield _try_provider(rt)
    if settings.public_url:
        yield fine(f"The redirect URI to register is {settings.public_url}{sign_on.CALLBACK_PATH}")
    else:
        yield warning("The redirect URI follows each request's host. Set ENVOY_PUBLIC_URL.")
    maps_admin = any("admin" in roles for roles in (settings.oidc_roles or {}).values())
    admins = [account for account in active if "admin" in account.roles]
    by_link = not settings.oidc_roles and any(a.oidc_issuer == settings.oidc_issuer for a in admins)
    by_password = settings.password_sign_in and any(a.password_hash for a in admins)
    if not (maps_admin or by_link or by_password):
        yield warning(
            "No admin can sign in. Map a value to admin in ENVOY_OIDC_ROLES, "
            "or run: envoy-flask users code NAME"
        )
    if lapsed := [a.name for a in active if sign_on.has_lapsed(settings, a)]:
        yield warning(
            f"Tokens and automations are stopped for: {', '.join(lapsed)}. "
            "Disable those who have left, and ask the others to sign in."
        )


def _try_provider(rt: Runtime) -> Finding:
    from envoy_flask.standalone.oidc import Provider

    site = rt.settings.public_url or "http://localhost"
    try:
        provider = Provider(rt.settings, site + sign_on.CALLBACK_PATH)
        provider.fetch_jwk_set()
        provider.try_client()
    except sign_on.SignOnFailed as fault:
        return failure(fault.message)
    return fine(
        f"{rt.settings.oidc_issuer} answers, has signing keys and did not refuse the client."
    )
