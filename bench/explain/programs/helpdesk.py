"""Tickets in SQLite, with a thread for each request. Usage: helpdesk.py PORT"""

import contextlib
import difflib
import http.server
import pathlib
import re
import socket
import sqlite3
import subprocess
import sys
import time

TEXT = pathlib.Path("/usr/share/common-licenses/GPL-3").read_text()


def count_tickets() -> None:
    with contextlib.closing(sqlite3.connect("tickets.db", timeout=25)) as database:
        database.execute("SELECT count(*) FROM tickets WHERE owner = 7").fetchall()


def suggest_words() -> None:
    difflib.get_close_matches("warrenty", TEXT.split()[:800])


def check_subject() -> None:
    re.fullmatch(r"(\w+\s?)+", "printer_does_not_print_!")


def look_up_customer(port: int) -> None:
    with socket.create_connection(("127.0.0.1", port)) as cache:
        cache.sendall(b"GET customer\r\n")
        cache.recv(100)


def scan_attachment() -> None:
    subprocess.run(["sh", "scan.sh"], check=True)


def back_off() -> None:
    while pathlib.Path("rate-limited").exists():
        time.sleep(0.5)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        back_off()
        count_tickets()
        suggest_words()
        if self.path == "/subject":
            check_subject()
        elif self.path == "/attachment":
            scan_attachment()
        elif self.path.startswith("/customer/"):
            look_up_customer(int(self.path.removeprefix("/customer/")))
        self.send_response_only(200)
        self.end_headers()


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
