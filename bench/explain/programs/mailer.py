"""Sends letters, and logs each to its output. Files in its folder switch its faults on."""

import hashlib
import os
import pathlib
import subprocess
import time


def sign(letter: bytes) -> str:
    return hashlib.pbkdf2_hmac("sha256", letter, b"salt", 4000).hex()


def log(line: str) -> None:
    print(line * 60, flush=True)


def save(line: str) -> None:
    with open("outbox", "w") as outbox:
        outbox.write(line)
        outbox.flush()
        os.fsync(outbox.fileno())


def load_attachments() -> None:
    attachments = []
    while True:
        attachments.append(b"\x7f" * 10_000_000)
        time.sleep(0.2)


while True:
    signature = sign(os.urandom(100))
    log(signature)
    if pathlib.Path("durable").exists():
        save(signature)
    if pathlib.Path("forking").exists():
        subprocess.run("date | md5sum >stamp", shell=True, check=True)
    if pathlib.Path("attachments").exists():
        pathlib.Path("attachments").unlink()
        load_attachments()
    time.sleep(0.03)
