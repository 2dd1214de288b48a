"""Certificates made with the openssl program, so that none is committed or expires."""

import subprocess
from typing import NamedTuple


class Identity(NamedTuple):
    cert: str
    key: str

    @property
    def flags(self):
        return [f"--tls-cert={self.cert}", f"--tls-key={self.key}"]

    @property
    def options(self):
        return {"tls_cert": self.cert, "tls_key": self.key}


def _issue(folder, name, *flags):
    made = Identity(str(folder / f"{name}.pem"), str(folder / f"{name}.key"))
    command = ["openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
    command += ["-out", made.cert, "-keyout", made.key, *flags]
    subprocess.run(command, check=True, capture_output=True)
    return made


def _extensions(*extensions):
    return [word for extension in extensions for word in ("-addext", extension)]


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        roles = _extensions("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
        self.cert, self._key = _issue(folder, name, *roles)

    def issue(self, name, host="IP:127.0.0.1"):
        """For a server at `host`, and for a client."""
        roles = _extensions(f"subjectAltName={host}", "extendedKeyUsage=serverAuth,clientAuth")
        signer = ["-CA", self.cert, "-CAkey", self._key]
        return _issue(self._folder, f"{self._name}-{name}", *signer, *roles)
