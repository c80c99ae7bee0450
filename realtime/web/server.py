"""The web server, on a thread of its own."""

import logging
import socket
import ssl
import threading

import uvicorn
from starlette.types import ASGIApp

from engines.errors import PalletwatchError, SettingsError, one_line
from realtime.config.service import WebSettings

MAX_CONNECTIONS, STOP_TIMEOUT_S = 512, 1


class WebServer:
    """It takes its port when it is made, so that a clash stops the service before anything else has begun."""

    def __init__(self, settings: WebSettings) -> None:
        self._settings = settings
        self._server: uvicorn.Server | None = None
        self._thread: threading.Thread | None = None
        if settings.tls_certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_certificate, settings.tls_key, "")
            except OSError as error:
                raise SettingsError(
                    f"Cannot use {settings.tls_certificate} and its key ({one_line(error)}); "
                    "give PEM files with no passphrase."
                ) from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http{'s' * bool(settings.tls_certificate)}://{host}:{settings.port}"
        try:
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            self._socket = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            raise PalletwatchError(
                f"Cannot listen on {self.url}: {error.strerror}; stop what is using it, or change web.host or web.port."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def start(self, app: ASGIApp) -> None:
        # Streams that are cut off at shutdown, and malformed requests, are nothing for the log.
        logging.getLogger("uvicorn.error").addFilter(lambda record: bool(record.exc_info) and not self._is_stopping())
        config = uvicorn.Config(
            app,
            ssl_certfile=self._settings.tls_certificate,
            ssl_keyfile=self._settings.tls_key,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            # Anyone can send X-Forwarded-For, and would then never reach the limit on guesses.
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=STOP_TIMEOUT_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="web", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def close(self) -> None:
        if self._server and self._thread:
            self._server.should_exit = True
            self._thread.join(2 * STOP_TIMEOUT_S)
        self._socket.close()

    def _is_stopping(self) -> bool:
        return self._server is not None and self._server.should_exit
