"""The token and the certificates with which a client reaches a daemon over TCP."""

from __future__ import annotations

import os
import re
from typing import NamedTuple, Union

from embank import _errors, _forks

Path = Union[str, "os.PathLike[str]"]


class Credentials(NamedTuple):
    """Only absolute paths, so it may go into a pickle or onto a command line.

    The files are read at each dial, which picks up a renewed token or certificate.
    """

    token_file: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    @classmethod
    def find(cls, **given: Path | None) -> Credentials:
        """Takes what is not given from the variable of the same name."""
        paths = {
            name: path or os.environ.get(f"EMBANK_{name.upper()}") for name, path in given.items()
        }
        found = cls(**{name: os.path.abspath(path) for name, path in paths.items() if path})
        # The variables alone may be meant for a daemon that shares this environment.
        if not found.tls_ca and (given.get("tls_cert") or given.get("tls_key")):
            raise ValueError("tls_cert and tls_key need tls_ca, without which TLS is not used.")
        if found.tls_ca and bool(found.tls_cert) != bool(found.tls_key):
            raise ValueError("tls_cert and tls_key go together, and only one is set.")
        return found

    def check(self) -> None:
        """Names the file at fault, where grpcio would only fail to connect."""
        self.read_token()
        if not self.tls_ca:
            return
        self.read_pems()
        # OpenSSL hangs if a thread held one of its locks at the fork. The relay checks the rest.
        if _forks.grpc_is_unsafe:
            return
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(self.tls_ca)
        except ssl.SSLError:
            raise _errors.Error(f"{self.tls_ca} holds no certificate in PEM form.") from None
        try:
            if self.tls_cert:
                # Without a password, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except ssl.SSLError:
            raise _errors.Error(
                f"{self.tls_cert} and {self.tls_key} are not a certificate and its unencrypted "
                "key, in PEM form."
            ) from None

    def read_token(self) -> str | None:
        if self.token_file:
            source, data = self.token_file, _read(self.token_file)
        elif os.environ.get("EMBANK_TOKEN"):
            source, data = "$EMBANK_TOKEN", os.environb[b"EMBANK_TOKEN"]
        else:
            return None
        text = data.decode("utf-8-sig", "replace")
        if not re.fullmatch(r"\s*[!-~]+\s*", text, re.ASCII):
            raise _errors.Error(f"{source} must hold one token: printable ASCII, without spaces.")
        return text.strip()

    def read_pems(self) -> list[bytes | None]:
        """The authority, the key and the certificate."""
        return [
            _read(path) if path else None for path in (self.tls_ca, self.tls_key, self.tls_cert)
        ]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise _errors.Error(f"cannot read {path}: {error.strerror}") from None
