"""The server's limits. docs/serving.md states them."""

MAX_CHARACTERS = 20_000  # of one request's text
MAX_TEXTS = 256  # in one request
MAX_ALTERNATIVES = 7
MAX_BODY = 2**19  # bytes of a request without a file
MAX_FILE = 2**23  # bytes
MAX_HELD = 2**28  # bytes of all uploads under way
MAX_FILE_CHARACTERS = 500_000  # to translate in one file
MAX_FILES_AT_ONCE, MAX_PAGES_AT_ONCE = 2, 64  # uploads, and requests with format=html
MAX_WAITING_TEXTS, MAX_WAITING_CHARACTERS = 1024, 200_000
MAX_CONNECTIONS = 512
STALLED_SECONDS = 15  # without a byte, after which a body is given up
MAX_SUGGESTIONS = 2**26  # bytes of their file
KEPT_BYTES, KEPT_SECONDS = 2**26, 30 * 60  # of the translated files that wait to be downloaded


class Refusal(Exception):
    """An answer of `{"error": message}`. docs/serving.md lists the statuses."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
