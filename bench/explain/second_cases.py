"""The second half: written after the method was fixed, without reading it or seeing its answers."""

import os
import signal

import second_services as more
import services
from services import on_one_cpu, shell
from staging import SPAN_S, Stage, Truth, case


@case(Truth("cpu", 47, 54, "helpdesk.service", "python.*", function="check_subject"))
def regex_backtracking(stage: Stage) -> None:
    """a ticket's subject makes a regular expression backtrack"""
    stage.traffic(more.helpdesk(stage).get("/subject"), 5, clients=1, start=47, end=53)
    services.cron(stage)


@case(Truth("cpu", 50, SPAN_S, "helpdesk.service", "python.*", function="count_tickets"))
def dropped_index(stage: Stage) -> None:
    """a migration drops an index, and SQLite scans the table for each request"""
    more.helpdesk(stage)
    stage.at(50, shell(stage, "session-2.scope",
                       "sqlite3 tickets.db '.timeout 20000' 'DROP INDEX owners'"))


@case(Truth("cpu", 35, 57, "forum.service", "php-fpm.*", function="check_password"))
def login_flood(stage: Stage) -> None:
    """a client tries to log in again and again, and PHP hashes each password"""
    stage.traffic(more.forum(stage).get("/login"), 12, clients=2, start=35, end=57)
    services.administrator(stage)


@case(Truth("cpu", 55, 68, "search.service", "java", function=r".*\.countDuplicates.*"))
def java_quadratic(stage: Stage) -> None:
    """an editor merges articles, which takes quadratic time"""
    stage.traffic(more.search(stage).get("/merge"), 8, clients=1, start=55, end=68)
    services.cron(stage)


@case(Truth("cpu", 52, SPAN_S, "meter.service", "meter", function="sort_readings", says=["build"]))
def c_release(stage: Stage) -> None:
    """a new build of a program in C sorts by insertion"""
    stage.at(52, more.Meter(stage).upgrade)
    services.administrator(stage)


@case(Truth("cpu", 5, SPAN_S, "cache.service", "redis-.*"))
def untrimmed_list(stage: Stage) -> None:
    """nobody trims the list that Redis sorts for each client"""
    cache = services.redis(stage)
    scores = " ".join(str(stage.random.randrange(10**6)) for _ in range(600))

    def push() -> None:
        if stage.now() > 5:
            cache.ask(f"RPUSH scores {scores}\r\nQUIT\r\n", b":")

    stage.every(1, push)


@case(Truth("cpu", 41, 51, "db.service", "postgres"))
def runaway_query(stage: Stage) -> None:
    """an analyst's join runs until it is cancelled"""
    services.Postgres(stage)
    stage.at(41, shell(stage, "session-2.scope", "! psql -U postgres -h 127.0.0.1 "
                       "-p $(sed -n 4p data/postmaster.pid) -c 'SET statement_timeout = 10000' -c "
                       "'SELECT count(*) FROM pgbench_accounts a, pgbench_accounts b "
                       "WHERE a.abalance + b.abalance = 1'"))


@case(Truth("cpu", 0, SPAN_S, "statistics.service", "sqlite3", says=["schedule"]))
def scheduled_statistics(stage: Stage) -> None:
    """a timer runs a query for two seconds in every fifteen"""
    more.forum(stage)
    stage.every(15, lambda: stage.run_for(2, "statistics.service", [
        "sqlite3", ":memory:", "SELECT avg(value) FROM generate_series(1, 1000000000)"]))


@case(Truth("waiting", 38, 52, "forum.service", "php-fpm.*", function="open_session", wait="lock",
            on=".*/session"))
def session_lock(stage: Stage) -> None:
    """a backup holds the lock of PHP's session file"""
    more.forum(stage)
    services.cron(stage)
    stage.at(38, shell(stage, "backup.service", "flock session sleep 14"))


@case(Truth("waiting", 56, 68, "helpdesk.service", "python.*", function="count_tickets",
            wait="sleep|lock"))
def sqlite_busy(stage: Stage) -> None:
    """someone leaves a transaction open, and SQLite's readers sleep and try again"""
    more.helpdesk(stage)
    stage.at(56, shell(stage, "session-2.scope", "(echo .timeout 9000; echo 'BEGIN EXCLUSIVE;'; "
                       "sleep 12) | sqlite3 tickets.db"))


@case(Truth("waiting", 33, 45, "helpdesk.service", "python.*", function="look_up_customer",
            wait="network", on=r"127\.0\.0\.1:\d+"))
def frozen_cache(stage: Stage) -> None:
    """a Redis on another machine stops answering"""
    port = services.Server.at_free_port().port
    cache = stage.start(None, ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
    more.helpdesk(stage, f"/customer/{port}")
    stage.at(33, lambda: cache.send_signal(signal.SIGSTOP))
    stage.at(45, lambda: cache.send_signal(signal.SIGCONT))


@case(Truth("waiting", 42, 66, "helpdesk.service", "python.*", function="scan_attachment",
            wait="child"))
def slow_scanner(stage: Stage) -> None:
    """the script that scans each attachment takes three seconds"""
    more.helpdesk(stage, "/attachment")
    stage.at(42, lambda: stage.write("scan.sh", "sleep 3"))
    stage.at(63, lambda: stage.write("scan.sh", ""))


@case(Truth("waiting", 66, SPAN_S, "helpdesk.service", "python.*", function="back_off",
            wait="sleep"))
def rate_limited(stage: Stage) -> None:
    """each request backs off from a rate limit, to the end"""
    more.helpdesk(stage)
    services.administrator(stage)
    stage.at(66, lambda: stage.write("rate-limited", ""))


@case(Truth("waiting", 45, 62, "web.service", "nginx", wait="pipe"))
def log_collector(stage: Stage) -> None:
    """the collector outside a container stops reading nginx's access log"""
    os.mkfifo(stage.folder / "access")
    collector = stage.start(None, ["sh", "-c", "exec cat <>access"])
    web = services.nginx(stage, "web.service", f"access_log {stage.folder}/access; return 200;")
    services.serve(stage, web.get(f"/?{'x' * 2000}"), 60, clients=8)
    services.cron(stage)
    stage.at(45, lambda: collector.send_signal(signal.SIGSTOP))
    stage.at(62, lambda: collector.send_signal(signal.SIGCONT))


@case(Truth("waiting", 48, 66, "queue.service", "redis-.*", wait="disk"))
def append_only_file(stage: Stage) -> None:
    """a volume's credits run out under a Redis that syncs each write"""
    queue = services.Server.at_free_port()
    stage.start("queue.service", ["redis-server", "--bind", queue.host, "--port", queue.port,
                                  "--appendonly", "yes", "--appendfsync", "always"])
    services.serve(stage, lambda: queue.ask("RPUSH jobs job\r\nQUIT\r\n", b":"), 15)
    stage.at(48, lambda: stage.cgroups.limit_writes("queue.service", stage.folder, 2))
    stage.at(66, lambda: stage.cgroups.limit_writes("queue.service", stage.folder, None))


@case(Truth("throttled", 54, SPAN_S, "forum.service", "php-fpm.*"))
def mistyped_quota(stage: Stage) -> None:
    """PHP is given 2% of a core in place of two cores"""
    more.forum(stage)
    more.memcached(stage)
    stage.at(54, lambda: stage.cgroups.limit_cpu("forum.service", 0.02))


@case(Truth("throttled", 0, SPAN_S, "meter.service", "meter"))
def small_container(stage: Stage) -> None:
    """a program has had too small a quota since before the span"""
    more.Meter(stage).upgrade()
    services.cron(stage)
    stage.cgroups.limit_cpu("meter.service", 0.08)


@case(Truth("contention", 50, 64, "archive.service", "zstd", says=["meter"]))
def zstd_threads(stage: Stage) -> None:
    """four threads of zstd, with a higher weight, share the CPU of a program in C"""
    more.Meter(stage, on_one_cpu()).upgrade()
    stage.cgroups.add("archive.service")
    stage.cgroups.set_weight("archive.service", 8)
    stage.at(50, lambda: stage.run_for(14, "archive.service", [
        *on_one_cpu(), "sh", "-c", "exec zstd -T4 </dev/urandom"]))


@case(Truth("memory", 20, SPAN_S, "sessions.service", "memcached"))
def cache_fills(stage: Stage) -> None:
    """a client stores large values in memcached under ever new keys"""
    cache = more.memcached(stage)
    services.cron(stage)
    stage.traffic(lambda: more.store(cache, stage.random.getrandbits(60), 400_000), 14, start=20)


@case(Truth("memory", 40, 65, "import.service", "sort"))
def sort_buffer(stage: Stage) -> None:
    """sort holds 600 MB until its input ends"""
    more.helpdesk(stage)
    stage.at(40, shell(stage, "import.service", "for i in {1..12}; do head -c 50M /dev/zero; echo; "
                       "sleep 0.5; done | (cat; sleep 15) | sort -S 1G"))


@case(Truth("churn", 46, 64, "worker.service", parent="perl"))
def crash_loop(stage: Stage) -> None:
    """a supervisor starts a server again at once, which fails on its configuration"""
    more.memcached(stage)
    services.administrator(stage)
    stage.at(46, lambda: stage.run_for(18, "worker.service", [
        "perl", "-e",
        "select undef, undef, undef, 0.01 while system qw(nginx -e stderr -c /none)"]))


@case(Truth("churn", 57, 66, "ci.service", parent="make"))
def make_stamps(stage: Stage) -> None:
    """make rebuilds thousands of tiny targets"""
    more.forum(stage)
    stage.write("Makefile", "all: $(shell seq -f %g.stamp 20000)\n%.stamp:\n\tdate | cksum >$@\n")
    stage.at(57, lambda: stage.run_for(9, "ci.service", ["make", "-r"]))


@case(None)
def calm_helpdesk(stage: Stage) -> None:
    """Python with a thread for each request, and cron"""
    more.helpdesk(stage)
    services.cron(stage)


@case(None)
def calm_forum(stage: Stage) -> None:
    """PHP-FPM, where someone logs in now and then"""
    stage.traffic(more.forum(stage).get("/login"), 0.3, clients=1)


@case(None)
def calm_search(stage: Stage) -> None:
    """Java that makes garbage, and someone's shell"""
    more.search(stage)
    services.administrator(stage)


@case(None)
def calm_memcached(stage: Stage) -> None:
    """memcached, and a health check in Perl every two seconds"""
    more.memcached(stage)
    stage.every(2, shell(stage, "health.service", "perl -MPOSIX -e 'print ctime(time)'"))


@case(None)
def calm_meter(stage: Stage) -> None:
    """a steady program in C, and someone who watches it with top for a while"""
    more.Meter(stage)
    stage.at(30, lambda: stage.run_for(25, "session-2.scope", ["top", "-b", "-d", 2]))


@case(None)
def calm_tiers(stage: Stage) -> None:
    """Python asks Redis in each request, beside memcached"""
    more.helpdesk(stage, f"/customer/{services.redis(stage).port}")
    more.memcached(stage)


@case(None)
def calm_children(stage: Stage) -> None:
    """Python runs a short script for each request, all the time"""
    more.helpdesk(stage, "/attachment")


@case(None)
def calm_tail(stage: Stage) -> None:
    """someone follows a log through a pipeline for half a minute, beside PHP"""
    more.forum(stage)
    stage.at(25, shell(stage, "session-2.scope", "timeout 35 tail -f log | grep -v GET | cat"))


@case(None)
def calm_timer(stage: Stage) -> None:
    """a timer's job sleeps for a while before it does a little, beside memcached"""
    more.memcached(stage)
    stage.at(30, shell(stage, "certbot.service", "sleep 28; openssl genpkey -algorithm ed25519"))


@case(None)
def calm_compile(stage: Stage) -> None:
    """someone compiles one small file, twice, beside Python"""
    more.helpdesk(stage)
    line = f"cc -O2 -DRELEASE=1 {services.install(stage, 'meter.c')}"
    for second in 28, 55:
        stage.at(second, shell(stage, "session-2.scope", line))


@case(None)
def calm_commits(stage: Stage) -> None:
    """git commits a small change every twelve seconds, beside a program in C"""
    more.Meter(stage)
    stage.every(12, shell(stage, "etckeeper.service", "git init -q conf && cd conf && date >>a && "
                          "git add a && git -c user.name=A -c user.email=a@example.org commit -ma"))


@case(None)
def calm_dump(stage: Stage) -> None:
    """a small SQLite database is backed up once, while it is read"""
    more.helpdesk(stage)
    stage.at(44, shell(stage, "dump.service", "sqlite3 tickets.db '.backup copy.db'; zstd copy.db"))


@case(None)
def calm_idle_sessions(stage: Stage) -> None:
    """three clients connect to PostgreSQL and stay idle"""
    services.Postgres(stage)
    for second in 20, 35, 60:
        stage.at(second, shell(stage, "session-2.scope", "sleep 100 | /usr/bin/psql -U postgres "
                               "-h 127.0.0.1 -p $(sed -n 4p data/postmaster.pid)"))


@case(None)
def calm_roomy_limits(stage: Stage) -> None:
    """PHP gets limits of CPU and memory that are far above its need"""
    more.forum(stage)
    stage.at(40, lambda: stage.cgroups.limit_cpu("forum.service", 1.5))
    stage.at(40, lambda: stage.cgroups.limit_memory("forum.service", 1000))


@case(None)
def calm_page_cache(stage: Stage) -> None:
    """a log's pages slowly fill a cgroup's memory, and are reclaimed"""
    more.memcached(stage)
    stage.cgroups.add("syslog.service")
    stage.cgroups.limit_memory("syslog.service", 100)
    stage.every(1, shell(stage, "syslog.service", "head -c 1500000 /dev/zero >>messages"))


@case(None)
def calm_busy(stage: Stage) -> None:
    """a batch job uses a steady third of a core from start to end"""
    more.Meter(stage).upgrade()
    services.administrator(stage)


@case(None)
def calm_recycling(stage: Stage) -> None:
    """gunicorn replaces each worker after 300 requests"""
    services.django(stage, ["env", "GUNICORN_CMD_ARGS=--max-requests 300"])


@case(None)
def calm_more_visitors(stage: Stage) -> None:
    """the forum's traffic rises by a tenth"""
    stage.traffic(more.forum(stage).get("/"), 2.5, clients=1, start=45)
    services.cron(stage)


@case(None)
def calm_stopped_service(stage: Stage) -> None:
    """an idle Redis is shut down, beside node"""
    services.node(stage)
    stage.at(-6, lambda: stage.run_for(55, "spare.service", [
        "redis-server", "--port", 0, "--unixsocket", "spare.socket", "--save", ""]))


@case(None)
def calm_small_host(stage: Stage) -> None:
    """PHP, memcached, a program in C, cron and someone's shell"""
    more.forum(stage)
    more.memcached(stage)
    more.Meter(stage)
    services.cron(stage)
    services.administrator(stage)
