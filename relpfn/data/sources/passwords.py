"""Keep a URL's password out of messages, wherever in the URL it is, and however the URL is mistyped."""

import re
from urllib.parse import unquote_plus

import sqlalchemy as sql

SECRET_OPTION = r"(?i)[?&;][^=&]*(?:pass|pwd|secret|token|key|odbc)[^=&]*=([^&]+)"


def without_secrets(message: str, url: sql.URL) -> str:
    text = url.render_as_string(hide_password=False)
    secrets = {unquote_plus(value) for value in re.findall(SECRET_OPTION, text)}
    secrets.add(url.password or "")
    if url.username is None and url.port is not None:  # user:1234/shop, with the host forgotten
        secrets.add(str(url.port))
    for part in (url.host, url.database):  # the rest of a password that has an @ or a / in it
        secrets.update(re.split("[@/:]", (part or "").rpartition("@")[0]))
    if "@" in (url.database or ""):
        secrets.add(url.host or "")
    for secret in sorted(secrets - {""}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
