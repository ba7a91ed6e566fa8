"""Writing the user's text so that it stays text in LaTeX, HTML and CSV."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Sequence

_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"{\ttfamily\char34}",
}
_SYMBOLS |= {character: "\\" + character for character in "&%$#_{}"}
_SYMBOLS |= {character: f"{{{character}}}" for character in "[]*"}  # They could extend a \\.

# pdfLaTeX reads most Latin letters by itself, but these are not in its default font encoding.
_T1 = {"ą": "k{a}", "Ą": "k{A}", "ę": "k{e}", "Ę": "k{E}", "į": "k{i}", "Į": "k{I}", "ų": "k{u}"}
_T1 |= {"Ų": "k{U}", "þ": "th", "Þ": "TH", "ð": "dh", "Ð": "DH", "đ": "dj", "Đ": "DJ", "ŋ": "ng"}
_T1 |= {"Ŋ": "NG", "ǫ": "k{o}", "Ǫ": "k{O}", "«": "guillemotleft", "»": "guillemotright"}
_T1 |= {"„": "quotedblbase", "\u201a": "quotesinglbase"}
_T1 |= {"\u2039": "guilsinglleft", "\u203a": "guilsinglright"}
_SYMBOLS |= {key: rf"{{\fontencoding{{T1}}\selectfont\{name}}}" for key, name in _T1.items()}

_GREEK = (
    r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o "
    r"\pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega"
)
_CAPITALS = (
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma \Sigma T \Upsilon \Phi X "
    r"\Psi \Omega"
)
_MATH = {chr(0x3B1 + i): code for i, code in enumerate(_GREEK.split())}
_MATH |= {chr(0x391 + i): rf"\mathrm{{{code}}}" for i, code in enumerate(_CAPITALS.split())}
_MATH |= {"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "√": r"\surd"}
_MATH |= {"∆": r"\Delta", "\xd7": r"\times", "\u2212": "-", "\u2032": "'", "±": r"\pm"}
_SYMBOLS |= {character: rf"\ensuremath{{{code}}}" for character, code in _MATH.items()}
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}


def latex(text: str) -> str:
    """Return LaTeX that prints some text. Letters other than Greek stay in UTF-8."""
    characters = unicodedata.normalize("NFC", text)
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_character, characters)))


def _latex_character(character: str) -> str:
    if character.isspace() or unicodedata.category(character) == "Cc":
        return " "
    if script := _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return rf"\{script}{{{latex(unicodedata.normalize('NFKC', character))}}}"
    return _SYMBOLS.get(character, character)


def with_stand_ins(source: str) -> str:
    """Return LaTeX that compiles even where the document cannot print one of its characters.

    pdfLaTeX stops at a script that the preamble has not set up, such as Chinese. It will then warn,
    and print the code point. XeLaTeX and LuaLaTeX skip these lines.
    """
    lines = []
    for character in sorted(character for character in set(source) if ord(character) > 0xFF):
        name, code = rf"u8:\detokenize{{{character}}}\endcsname", f"U+{ord(character):04X}"
        warning = rf"\protect\PackageWarning{{rdr}}{{No font for {code}: use XeLaTeX}}"
        shown = rf"{code}\allowbreak{{}}"
        lines.append(
            rf"\ifcsname {name}\else\expandafter\gdef\csname {name}{{{warning}{shown}}}\fi"
        )
    return "\n".join([r"\ifdefined\Umathcode\else", *lines, r"\fi", source]) if lines else source


def hypertext(text: str) -> str:
    """Return HTML that shows some text."""
    # A notebook would read the text between two dollar signs as mathematics.
    return html.escape(text).replace("$", "<span>$</span>")


def comma_separated(rows: Sequence[Sequence[str]]) -> str:
    """Write rows, with an apostrophe before any text that a spreadsheet would run as a formula."""
    formula = re.compile(r"\s*[=+@-]")
    number = re.compile(r"-(inf|[\d.]+(e[-+]\d+)?)")
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        ["'" * bool(formula.match(cell) and not number.fullmatch(cell)) + cell for cell in row]
        for row in rows
    )
    return buffer.getvalue()
