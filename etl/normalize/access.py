"""Parse the values that say where a paper can be read, and on what terms: links and licences."""

import re
from collections.abc import Iterable

from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.emails import may_contain_email, remove_emails

MAX_URL_LENGTH = 2_000
_URL = re.compile(r"https?://[^\s/@]+(?:[/?#]\S*)?", re.IGNORECASE)
"""A web address without a user name or a password."""
_CREATIVE_COMMONS = re.compile(r"(?:creativecommons\.org/licen[sc]es/|^cc[ -])(by(?:[ -](?:nc|nd|sa))*)(?:/?$|[/ -]\d)")
_PUBLIC_DOMAIN = re.compile(r"creativecommons\.org/(?:licen[sc]es/)?publicdomain|^(?:pd|public[ -]domain)$")
_ZERO = re.compile(r"creativecommons\.org/publicdomain/zero|^cc-?0\b")


def parse_url(value: object) -> str | None:
    """Return an http or https link as it is. Any other value, or a link with an e-mail address in it, gives None."""
    url = value.strip() if isinstance(value, str) else ""
    if len(url) > MAX_URL_LENGTH or not (url.isprintable() and _URL.fullmatch(url)):
        return None
    return None if may_contain_email(url) and remove_emails(url) != url else url


def first_url(values: Iterable[object]) -> str | None:
    """Return the first of the values that is a link."""
    return next(filter(None, map(parse_url, values)), None)


def parse_license(value: object) -> str | None:
    """Return a licence by OpenAlex's short name, such as `cc-by-nc`, without its version.

    A licence that has no short name, such as a publisher's own, keeps its link.
    """
    if (text := clean_scalar(value)) is None:
        return None
    name = text.lower().removeprefix("https://openalex.org/licenses/")
    if match := _CREATIVE_COMMONS.search(name):
        return "cc-" + "-".join(sorted(re.split("[ -]", match[1])))  # Version 1.0 has `by-nd-nc`.
    if _ZERO.search(name):
        return "cc0"
    if _PUBLIC_DOMAIN.search(name):
        return "public-domain"
    return name if re.fullmatch(r"[a-z][a-z0-9.-]*", name) else parse_url(text)


def is_open_license(name: str | None) -> bool:
    """Return whether a result of `parse_license` lets anyone read and share the paper."""
    return name is not None and (name.startswith("cc-") or name in ("cc0", "public-domain"))
