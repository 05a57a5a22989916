"""Fetches pages from the guest's lighttpd."""

import http.client

from support.guest import WAIT_SECONDS, eventually


def get(guest, path):
    """The status and the body, once the server answers."""

    def attempt():
        connection = http.client.HTTPConnection("127.0.0.1", guest.ports[80], timeout=WAIT_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
        except ConnectionError:
            return None
        finally:
            connection.close()

    return eventually(attempt, f"an answer to GET {path}")
