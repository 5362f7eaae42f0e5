"""A WSGI application whose requests spend their time as split.py does."""
import split


def application(environ, start_response):
    split.serve(0.05)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
