"""Keeps a folder's name the text that was typed, where Hydra's grammar would read a number."""

import re

# The keys whose values name a folder, a file or a player. [] stands for a list's items.
NAMES = re.compile(
    r"(runs|experiment|warm_start|teacher"
    r"|(evaluation\.(tasks\.[^.]+\.)?)?(against|players(\.[^.]+)?))(\[\])*"
    r"(\.(who|name))?|folder|hydra\.(run|sweep)\.(sub)?dir|loggers\[\]\.(name|project|experiment)"
)
DIGITS = r"\d+(_\d+)*"
NUMBER = re.compile(
    rf"[+-]?(({DIGITS}\.?({DIGITS})?|\.{DIGITS})(e[+-]?{DIGITS})?|inf|nan)", re.IGNORECASE
)
THOUSANDS = re.compile(r"[+-]?\d{1,3}(_\d{3})+(\.\d*)?|[+-]?\d*\.(\d{3}_)+\d{1,3}")
PIECE = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?:\$\{[^}]*\}|\\.|[^][{},'"])+|.""", re.DOTALL
)


def with_names_quoted(key: str, value: str) -> str:
    """An override's value, with quotes around each name that looks like something else."""
    # A tournament's players are a list, which may be written as its one item.
    lone = re.match(r"\{([^{]*,)?\s*who\s*:", value)
    place, outer, pieces = key + "[]" * bool(lone), [], []
    for piece in PIECE.findall(value):
        if piece in ("[", "{"):
            outer.append((place, piece))
            place += "[]" * (piece == "[")
        elif piece in ("]", "}") and outer:
            place = outer.pop()[0]
        elif not piece.startswith(("'", '"')):
            if outer and outer[-1][1] == "{" and ":" in piece:
                name, _, piece = piece.partition(":")
                place = f"{outer[-1][0]}.{name.strip()}"
                pieces.append(f"{name}:")
            piece = f"'{piece.strip()}'" if _is_a_name(place, piece.strip()) else piece
        pieces.append(piece)
    return "".join(pieces)


def _is_a_name(key: str, text: str) -> bool:
    """Under any key, _ makes a number only where it parts thousands, unlike in 20260105_0930."""
    if text.lower() in ("true", "false"):
        return key != "folder" and bool(NAMES.fullmatch(key))
    odd = "_" in text and not THOUSANDS.fullmatch(text)
    return bool(NUMBER.fullmatch(text) and (odd or NAMES.fullmatch(key)))
