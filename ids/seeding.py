"""Independent random streams, named by what they are for."""

import hashlib


def derive_seed(*key: object) -> int:
    """A 63-bit seed that depends on `key` alone, so no draw depends on the order of others."""
    digest = hashlib.blake2b("/".join(map(str, key)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
