"""Decodes a file's bytes. The encoding is never guessed: a wrong guess looks like a success."""

import codecs

_NON_FILE_CODECS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")


class NotText(ValueError):
    pass


def decode_text(content: bytes, encoding: str = "") -> str:
    """A byte order mark overrides `encoding`, which is UTF-8 unless it is given."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif content.startswith(codecs.BOM_UTF8) or not encoding.strip():
        encoding = "utf-8-sig"
    try:
        if codecs.lookup(encoding.strip()).name in _NON_FILE_CODECS:
            raise LookupError
        text = content.decode(encoding.strip())
    except UnicodeError as error:
        raise NotText(f"This is not {encoding.removesuffix('-sig').upper()} text.") from error
    except (LookupError, ValueError) as error:
        raise NotText(f"There is no encoding “{encoding[:60]}”.") from error
    if "\0" in text[:4]:  # UTF-16 without its mark is valid UTF-8.
        raise NotText(f"This is not {encoding.removesuffix('-sig').upper()} text.")
    return text
