import subprocess


class Certificates:
    """A new authority (`ca`), and a `certificate` and `key` from it for localhost and 127.0.0.1."""

    def __init__(self, folder, names="DNS:localhost,IP:127.0.0.1"):
        self.ca, self.certificate, self.key = folder / "ca.pem", folder / "server.pem", folder / "server.key"
        self._issue(self.ca, folder / "ca.key", "-subj", "/CN=Snowshed tests",
                    "-addext", "keyUsage=keyCertSign")
        self._issue(self.certificate, self.key, "-subj", "/CN=server", "-CA", self.ca, "-CAkey", folder / "ca.key",
                    "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")

    @staticmethod
    def _issue(certificate, key, *arguments):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-days", "2", "-out", certificate, "-keyout", key, *arguments], check=True, capture_output=True)
