"""PHP, as Debian has it: DokuWiki under FPM, beside Excimer."""

import collections
import contextlib
import os
import pathlib
import random
import re
import subprocess
import tempfile
import threading
import time
from typing import Iterator, NamedTuple

import yardsticks
from meter import family
from results import Results
from yardsticks import PROGRAMS, running

CASE = "DokuWiki under FPM"
SECONDS = 15
FPM = str(next(pathlib.Path("/usr/sbin").glob("php-fpm*"), "php-fpm"))
DATA = pathlib.Path("/var/lib/dokuwiki/data")
OPCACHE = ("zend_extension=opcache",)
JIT = (*OPCACHE, "opcache.jit=tracing", "opcache.jit_buffer_size=64M")


class Wiki(NamedTuple):
    pid: int
    folder: pathlib.Path


def fill(folder: pathlib.Path) -> list[str]:
    """Makes a page of each chapter of DokuWiki's own help, and returns the queries to ask."""
    for path in filter(pathlib.Path.is_dir, DATA.iterdir()):
        (folder / path.name).mkdir()
    (folder / "local.php").write_text(f"<?php $conf['savedir'] = '{folder}'; "
                                      "$conf['updatecheck'] = $conf['dnslookups'] = 0;")
    # A feed would be fetched from its site.
    text = re.sub(r"\{\{rss>.*", "", (DATA / "pages/wiki/syntax.txt").read_text())
    pages = [text, *re.split(r"\n(?=={5} )", text)]
    for number, page in enumerate(pages):
        (folder / f"pages/page{number}.txt").write_text(page)
    return [*(f"id=page{number}&purge=1" for number in range(len(pages))),
            "do=index", "do=recent", "do=media", "id=page1&do=edit", "id=page2&do=revisions"]


def request(folder: pathlib.Path, query: str) -> bool:
    variables = {"WIKI": str(folder), "REQUEST_METHOD": "GET", "QUERY_STRING": query,
                 "SCRIPT_FILENAME": "/usr/share/dokuwiki/doku.php", "SCRIPT_NAME": "/doku.php",
                 "REQUEST_URI": f"/doku.php?{query}", "HTTP_HOST": "wiki.invalid",
                 "REMOTE_ADDR": "192.0.2.1"}
    reply = subprocess.run(["cgi-fcgi", "-bind", "-connect", folder / "fpm"], env=variables,
                           stdin=subprocess.DEVNULL, capture_output=True)
    return b"</html>" in reply.stdout


@contextlib.contextmanager
def serving(folder: pathlib.Path, workers: int, settings: tuple[str, ...]) -> Iterator[Wiki]:
    """One client asks for the pages in a random order, and each is parsed anew."""
    for command in (FPM, "cgi-fcgi", "/usr/share/dokuwiki/bin/render.php"):
        yardsticks.need(command, "run `sudo apt install php-fpm php-excimer libfcgi-bin dokuwiki`")
    queries, order, ended = fill(folder), random.Random(1), threading.Event()
    (folder / "fpm.conf").write_text(f"error_log = {folder}/fpm.log\n[www]\nlisten = {folder}/fpm\n"
                                     f"pm = static\npm.max_children = {workers}\n")

    def ask() -> None:
        while not ended.is_set():
            request(folder, order.choice(queries))

    settings += (f"auto_prepend_file={PROGRAMS}/wiki.php", f"session.save_path={folder}/tmp",
                 "allow_url_fopen=0", "disable_functions=fsockopen", "extension=ctype",
                 "extension=xml")
    words = [FPM, "-n", "-F", "-R", "-y", folder / "fpm.conf", *(f"-d{each}" for each in settings)]
    with running(words) as server:
        while len(list(family(server.pid))) <= workers:
            if server.poll() is not None:
                raise SystemExit("FPM has failed")
            time.sleep(0.2)
        if not all(request(folder, query) for query in queries):
            raise SystemExit("DokuWiki has failed")
        client = threading.Thread(target=ask)
        client.start()
        try:
            yield Wiki(server.pid, folder)
        finally:
            ended.set()
            client.join()


@contextlib.contextmanager
def wiki(workers: int, *settings: str) -> Iterator[Wiki]:
    """Its files are in memory, as Excimer's samples gather where PHP waits for a disk."""
    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/dev/shm") as folder:
        with serving(pathlib.Path(folder), workers, settings) as server:
            yield server


def judge_names(results: Results, case: str, workers: int, *settings: str) -> None:
    with wiki(workers, *settings) as server:
        stacks = yardsticks.sample(results, "php", server.pid, lambda: time.sleep(SECONDS)).stacks

    # FPM also reads requests, compiles their first file and frees their memory.
    in_script = [stack for stack in stacks if stack.functions]
    yardsticks.judge_names(results, case, in_script)
    share = yardsticks.count(in_script) / yardsticks.count(stacks)
    results.detail({"Samples with PHP's frames": case, "Share": f"{share:.1%}"})


def php_names(results: Results) -> None:
    """names and whole stacks, with opcache"""
    judge_names(results, CASE, 1, *OPCACHE)


def php_uncached(results: Results) -> None:
    """the same without opcache"""
    judge_names(results, f"{CASE}, no opcache", 1)


def php_jit(results: Results) -> None:
    """the same with the tracing JIT"""
    judge_names(results, f"{CASE}, JIT", 1, *JIT)


def read_excimer(collapsed: str) -> collections.Counter[str]:
    """Under perfsnap's names."""
    samples: collections.Counter[str] = collections.Counter()
    for name, count in re.findall(r"([^;\n]+) (\d+)\n", collapsed):
        if closure := re.fullmatch(r"\{closure:(.*)\((\d+)\)\}", name):
            name = f"{{closure:{os.path.basename(closure[1])}:{closure[2]}}}"
        elif name.startswith("/"):
            name = f"{{main:{os.path.basename(name)}}}"
        samples[f"`{name}`"] += int(count)
    return samples


def php_shares(results: Results) -> None:
    """shares, in the same run as Excimer"""
    with wiki(1, *OPCACHE, "extension=excimer") as server:
        log = server.folder / "excimer"

        def profile() -> None:
            log.write_text("")
            time.sleep(SECONDS)
            (results.work / "excimer").write_text(log.read_text())

        stacks = yardsticks.sample(results, "php", server.pid, profile).stacks

    # Excimer counts an internal function, which has no file, to its caller.
    for stack in stacks:
        stack.functions = [function for function in stack.functions if function.file]
    yardsticks.judge_shares(results, CASE,
                            yardsticks.own_samples(stacks, lambda function: f"`{function.name}`"),
                            read_excimer((results.work / "excimer").read_text()), "Excimer")


def php_cost(results: Results) -> None:
    """a sample of DokuWiki, with and without its names"""
    with wiki(1, *OPCACHE) as server:
        yardsticks.judge_cost(results, CASE, "php", server.pid)


def php_compile(results: Results) -> None:
    """memory while each request compiles its code anew"""
    with wiki(1):
        yardsticks.judge_memory(results, f"{CASE}, no opcache", 60)


def php_workers(results: Results) -> None:
    """names and memory under 200 workers"""
    judge_names(results, "200 FPM workers", 200, *OPCACHE)
    with wiki(200, *OPCACHE):
        yardsticks.judge_memory(results, "200 FPM workers", 60)


CASES = [php_names, php_uncached, php_jit, php_shares, php_cost, php_compile, php_workers]
