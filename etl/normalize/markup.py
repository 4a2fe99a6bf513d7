"""Taking entities, tags and MAG's escapes out of text. Only known tags are markup: `a < b` and `List<T>` are text."""

import html
import re
from html.entities import html5

_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,30};)")
"""Publishers escape what was escaped already."""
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
# A formula that is given as MathML and as TeX is kept once.
_UNSHOWN = re.compile(
    r"<!--[^<>]*-->|<\?[A-Za-z][^<>]*\?>|<(?:mml:)?annotation\b[^<>]*>[^<]*</(?:mml:)?annotation>"
    r"|<(?:jats:)?tex-math\b[^<>]*>[^<]*</(?:jats:)?tex-math>(?=\s*<(?:mml:)?math\b)"
    r"|(?<=[:/]math>)\s{0,99}<(?:jats:)?tex-math\b[^<>]*>[^<]*</(?:jats:)?tex-math>"
)
_MAY_BE_UNSHOWN = re.compile(r"<(?:[!?]|(?:mml:)?annotation|(?:jats:)?tex-math)")
"""Far quicker to search for, since it begins with a fixed character."""
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_ESCAPE = re.compile(r"#(?:TAB|R|N)#")
_RAISED = "0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ"
_LOWERED = "0123456789+-−–=()n", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ₙ"
_SCRIPTS = {"^": str.maketrans(*_RAISED), "_": str.maketrans(*_LOWERED)}
_SCRIPT = re.compile(
    rf"(\d(?:</[\w:-]+>)*)<(?:{_PREFIX})?(su[bp]|su(?:per|b)script|inf)>(.{{1,200}}?)</(?:{_PREFIX})?\2>"
    rf"|<(?:mml:)?(msu[bp])>\s*(?:<(?:mml:)?mrow>\s*)?<(?:mml:)?mn>([\d.]+)</(?:mml:)?mn>(.{{1,400}}?)</(?:mml:)?\4>",
    re.IGNORECASE | re.DOTALL,
)
_MAY_BE_SCRIPT = re.compile(r"</(?i:(?:\w+:)?(?:m?su[bp]|inf))")
_ORDINAL = re.compile(r"st|nd|rd|th|[eè]r?e?|[eè]me|[oaºª°]|\W*", re.IGNORECASE)


def as_script(tag: str, text: str) -> str:
    """A superscript or subscript that follows a digit, spelt so that `10⁵` does not become 105. `2nd` stays."""
    if _ORDINAL.fullmatch(text):
        return text
    sign, bare = "^" if "sup" in tag else "_", "".join(text.split())
    small = bare.translate(_SCRIPTS[sign])
    if all(one != other for one, other in zip(bare, small, strict=True)):
        return small
    return sign + (bare if re.fullmatch(r"[-−]?[\w.]+", bare) else f"({bare})")


def _script(found: re.Match[str]) -> str:
    base, tag, content = found.group(1, 2, 3) if found[2] else found.group(5, 4, 6)
    return base + as_script(tag.lower(), _INLINE_TAG.sub("", content))


def unescaped(text: str) -> str:
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def without_markup(text: str, keeps_scripts: bool = True) -> str:
    text = unescaped(unescaped(text))
    if "<" in text:
        text = _CDATA.sub(r"\1", text)
        if _MAY_BE_UNSHOWN.search(text):
            text = _UNSHOWN.sub("", text)
        if keeps_scripts and _MAY_BE_SCRIPT.search(text):
            text = _SCRIPT.sub(_script, text)
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text))
    return _ESCAPE.sub(" ", text) if "#" in text else text
