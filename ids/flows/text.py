"""Text that came from a user's file."""


def printable(text: str) -> str:
    """With control characters spelled out, so that a file cannot drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def encodable(file_name: str) -> str:
    """With the bytes that are not UTF-8 spelled out."""
    return file_name.encode(errors="backslashreplace").decode()
