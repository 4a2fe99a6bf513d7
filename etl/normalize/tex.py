"""Plain text from the TeX that authors type into titles, abstracts and names."""

import re
import unicodedata

_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdck",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        strict=True,
    )
)
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
).split()
_SYMBOLS = {
    **{name: chr(ord("α") + at) for at, name in enumerate(_GREEK)},
    **{name.title(): chr(ord("α") + at).upper() for at, name in enumerate(_GREEK)},
    **dict(
        pair.split(":")
        for pair in (
            "ss:ß o:ø O:Ø l:ł L:Ł aa:å AA:Å ae:æ AE:Æ oe:œ OE:Œ i:ı ell:ℓ hbar:ℏ varepsilon:ε varphi:φ times:× pm:± "
            "to:→ rightarrow:→ leftarrow:← sim:∼ simeq:≃ approx:≈ le:≤ leq:≤ ge:≥ geq:≥ ne:≠ neq:≠ ll:≪ gg:≫ in:∈ "
            "lesssim:≲ gtrsim:≳ infty:∞ cdot:· circ:∘ odot:⊙ propto:∝ equiv:≡ prime:′ ldots:… dots:… log:log ln:ln "
            "LaTeX:LaTeX TeX:TeX"
        ).split()
    ),
}
_ACCENTED = re.compile(
    r"(\{)?\\(?:([`'^~=.\"])|([urHvdck])(?=[\s{]))\s*(\{)?(?:\\([ij])(?![A-Za-z]) ?|([A-Za-z]))(?(4)\})(?(1)\})"
)
_LETTER = re.compile(r"(\{)?\\(ss|[oOlLi]|aa|AA|[ao]e|[AO]E)(?![A-Za-z])(?(1)\}|(?:\{\}| )?)")
_STYLED = re.compile(
    r"\\(?:emph|text(?:it|bf|rm|sc|tt|sf|sl)?|math(?:rm|bf|it|sf|cal|bb)|mbox|url|underline|operatorname)\s*\{([^{}]*)\}"
    r"|\{\\(?:it|em|bf|rm|sc|tt|sl|cal)\b\s*([^{}]*)\}"
)
_COMMAND = re.compile(r"\\([A-Za-z]+)(?:\{\})?")
_SCRIPT = re.compile(r"([_^])(?:([0-9+-])|\{([0-9+-]+)\})")
_SCRIPTS = {"_": str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋"), "^": str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")}
_FORMULA = re.compile(r"(?<!\\)(\$\$?[^$]{1,2000}\$\$?)")


def plain_text(written: str) -> str:
    """A formula that needs more than letters and symbols stays as it is written."""
    if not re.search(r"[\\$~]|``", written):
        return written
    parts = _FORMULA.split(written)
    return "".join(_formula(part) if at % 2 else _prose(part) for at, part in enumerate(parts))


def _prose(text: str) -> str:
    text = _ACCENTED.sub(lambda one: (one[5] or one[6]) + _ACCENTS[one[2] or one[3]], text)
    text = _symbols(_LETTER.sub(lambda one: _SYMBOLS[one[2]], text))
    text = re.sub(r"\\[\\,; ]|(?<=[\w.])~(?=\w)", " ", text).replace("``", '"').replace("''", '"')
    return unicodedata.normalize("NFC", re.sub(r"\\([&%_#$])", r"\1", text))


def _formula(written: str) -> str:
    if re.fullmatch(r"\$\d[^\\^_=]*\s\$", written):  # Two prices.
        return written
    text = re.sub(r"\\[,;! ]|~", " ", _symbols(written.strip("$"))).replace("\\%", "%")
    text = _SCRIPT.sub(lambda script: (script[2] or script[3]).translate(_SCRIPTS[script[1]]), text)
    return written if "\\" in text else re.sub(r"\{(.?)\}", r"\1", text)


def _symbols(text: str) -> str:
    for _ in range(2):  # One style inside another.
        text = _STYLED.sub(lambda styled: styled[1] or styled[2] or "", text)
    return _COMMAND.sub(lambda command: _SYMBOLS.get(command[1], command[0]), text)
