"""Remove HTML entities, tags and MAG's escapes from text.

Only known tags count as markup, so `a < b` and `List<T>` are kept. A *script* is a superscript or a subscript.
"""

import html
import re
from html.entities import html5
from xml.etree.ElementTree import Element

_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,30};)")
"""An HTML entity, after any number of `amp;`, because publishers escape text that is already escaped."""
_PREFIX = r"(?:jats|mml|ns\d+|ce|xhtml):"
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>]+))*\s*/?>"""
_BLOCK_TAG = re.compile(
    rf"</?(?:{_PREFIX})?(?:p|para|br|break|hr|div|li|ul|ol|h[1-6]|sec|title|abstract|list-item|pre|blockquote|t[dhr])"
    + _ATTRIBUTES,
    re.IGNORECASE,
)
_INLINE_TAG = re.compile(
    rf"</?(?:{_PREFIX}[\w-]+|[abiu]|em|strong|su[bp]|inf|tt|scp?|span|font|small|italic|bold|underline|monospace|ovl"
    r"|math|m(?:i|o|n|row|sub|sup|subsup|text|frac|sqrt|over|under|style|space|fenced)|semantics|alternatives|etx"
    r"|tex|tex-math|formula|(?:inline|disp)-(?:formula|graphic)|uri|ext-link|xref|img|named-content|styled-content"
    rf"|su(?:per|b)script|emphasis){_ATTRIBUTES}|<>",
    re.IGNORECASE,
)
# Comments, processing instructions, and the TeX copy of a formula that is also given as MathML.
_HIDDEN = re.compile(
    r"<!--[^<>]*-->|<\?[A-Za-z][^<>]*\?>|<(?:mml:)?annotation\b[^<>]*>[^<]*</(?:mml:)?annotation>"
    r"|<(?:jats:)?tex-math\b[^<>]*>[^<]*</(?:jats:)?tex-math>(?=\s*<(?:mml:)?math\b)"
    r"|(?<=[:/]math>)\s{0,99}<(?:jats:)?tex-math\b[^<>]*>[^<]*</(?:jats:)?tex-math>"
)
_MAY_BE_HIDDEN = re.compile(r"<(?:[!?]|(?:mml:)?annotation|(?:jats:)?tex-math)")
"""A test to run before `_HIDDEN`. It is far faster, because it starts with a fixed character."""
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_MAG_ESCAPE = re.compile(r"#(?:TAB|R|N)#")
_PLAIN = "0123456789+-−–=()n"
SCRIPT_TABLES = {"^": str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ"), "_": str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ₙ")}
_SCRIPT_AFTER_DIGIT = re.compile(
    rf"(\d(?:</[\w:-]+>)*)<(?:{_PREFIX})?(su[bp]|su(?:per|b)script|inf)>(.{{1,200}}?)</(?:{_PREFIX})?\2>"
    rf"|<(?:mml:)?(msu[bp])>\s*(?:<(?:mml:)?mrow>\s*)?<(?:mml:)?mn>([\d.]+)</(?:mml:)?mn>(.{{1,400}}?)</(?:mml:)?\4>",
    re.IGNORECASE | re.DOTALL,
)
"""A number with a script. The base, tag and script are groups 1, 2 and 3 in HTML or JATS, and 5, 4 and 6 in MathML."""
_MAY_BE_SCRIPT = re.compile(r"</(?i:(?:\w+:)?(?:m?su[bp]|inf))")
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|[eè]r?e?|[eè]me|[oaºª°]|\W*", re.IGNORECASE)


def format_script(tag: str, text: str) -> str:
    """Write a superscript or subscript that follows a digit as plain text, so that `10⁵` does not become `105`.

    Unicode's script characters are used if they exist, and `^` or `_` otherwise. The ending of `2nd` stays as it is.
    """
    if _ORDINAL_ENDING.fullmatch(text):
        return text
    sign, bare = "^" if "sup" in tag else "_", "".join(text.split())
    unicode_script = bare.translate(SCRIPT_TABLES[sign])
    if all(plain != converted for plain, converted in zip(bare, unicode_script, strict=True)):
        return unicode_script
    return sign + (bare if re.fullmatch(r"[-−]?[\w.]+", bare) else f"({bare})")


def _replace_script(match: re.Match[str]) -> str:
    """Rewrite a matched subscript or superscript as plain text, after the text that it is attached to."""
    base, tag, content = match.group(1, 2, 3) if match[2] else match.group(5, 4, 6)
    return base + format_script(tag.lower(), _INLINE_TAG.sub("", content))


def unescape_entities(text: str) -> str:
    """Replace HTML entities by their characters. An unknown entity is left in the text."""
    return _ENTITY.sub(_resolve_entity, text) if "&" in text else text


def _resolve_entity(entity: re.Match[str]) -> str:
    """Return the character for a matched HTML entity, or the entity itself if its name is unknown."""
    name = entity[1]
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def strip_markup(text: str, keeps_scripts: bool = True) -> str:
    """Return the text without entities, known tags and MAG's escapes. A block tag such as `<p>` becomes a space.

    With `keeps_scripts`, `10<sup>5</sup>` becomes `10⁵` rather than `105`.
    """
    text = unescape_entities(unescape_entities(text))
    if "<" in text:
        text = _CDATA.sub(r"\1", text)
        if _MAY_BE_HIDDEN.search(text):
            text = _HIDDEN.sub("", text)
        if keeps_scripts and _MAY_BE_SCRIPT.search(text):
            text = _SCRIPT_AFTER_DIGIT.sub(_replace_script, text)
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text))
    return _MAG_ESCAPE.sub(" ", text) if "#" in text else text


def element_text(parent: Element | None, path: str = "") -> str | None:
    """Return the text of an XML element, or of the first element at `path` below it, including inline markup."""
    element = parent.find(path) if parent is not None and path else parent
    return None if element is None else _inline_text(element) if len(element) else element.text or ""


def _inline_text(parent: Element) -> str:
    """Join the text of an element and its children, keeping superscripts and subscripts after a digit, as in `10⁵`."""
    text, tag = parent.text or "", parent.tag.rpartition(":")[2]
    for index, child in enumerate(parent):
        inner = _inline_text(child)
        # The children of MathML's `msup` and `msub` are the base and then the script.
        if tag in ("msup", "msub") and index == 1 and text.rstrip()[-1:].isdecimal():
            text, inner = text.rstrip(), format_script(tag, inner)
        elif child.tag in ("sup", "sub", "inf") and text[-1:].isdecimal():
            inner = format_script(child.tag, inner)
        text += inner + (child.tail or "")
    return text
