"""The first half: the cases that were at hand while the method was worked out."""

import shutil

import services
from staging import SPAN_S, Stage, Truth, case


@case(Truth("cpu", 52, 57, "shop.service", "gunicorn|python.*", function="Ledger.to_csv"))
def django_export(stage: Stage) -> None:
    """someone exports the ledger again and again, for five seconds"""
    shop = services.django(stage)
    services.cron(stage)
    stage.traffic(shop.get("/export"), 20, clients=1, start=52, end=57)


@case(Truth("waiting", 40, 55, "db.service", "postgres", wait="lock"))
def postgres_lock(stage: Stage) -> None:
    """a migration holds a table's lock, and the clients catch up afterwards"""
    database = services.Postgres(stage)
    services.cron(stage)
    stage.at(40, lambda: database.sql("BEGIN; LOCK pgbench_branches; SELECT pg_sleep(15); END"))


@case(Truth("cpu", 58, SPAN_S, "cache.service", "redis-.*",
            function="keysCommand|dictNext|stringmatchlen.*"))
def redis_keys(stage: Stage) -> None:
    """a new client polls Redis with KEYS, and goes on"""
    cache = services.redis(stage)
    services.administrator(stage)
    stage.traffic(cache.redis("KEYS session:*"), 25, clients=1, start=58)


@case(Truth("waiting", 30, 50, "checkout.service", "php-fpm.*", function="fetch_rates",
            wait="network", on=r"127\.0\.0\.77:\d+"))
def php_upstream(stage: Stage) -> None:
    """a server that PHP asks for exchange rates gets slow"""
    services.php(stage)
    services.administrator(stage)
    stage.at(30, lambda: stage.write("delay", "400"))
    stage.at(50, lambda: stage.write("delay", "2"))


@case(Truth("throttled", 45, 72, "shop.service", "gunicorn|python.*"))
def django_quota(stage: Stage) -> None:
    """a CPU quota below the shop's need is set, and taken back"""
    services.django(stage)
    services.redis(stage)
    stage.at(45, lambda: stage.cgroups.limit_cpu("shop.service", 0.04))
    stage.at(72, lambda: stage.cgroups.limit_cpu("shop.service", None))


@case(Truth("churn", 62, 72, "cleanup.service", parent="find"))
def find_storm(stage: Stage) -> None:
    """a clean-up job starts a shell and two programs for each file"""
    services.downloads(stage)
    services.cron(stage)
    for number in range(10000):
        stage.write(f"spool/{number}.log", "done\n")
    find = ["find", "spool", "-type", "f", "-exec", "sh", "-c", 'grep x "$0" || rm "$0"', "{}", ";"]
    stage.at(62, lambda: stage.run_for(10, "cleanup.service", find))


@case(Truth("waiting", 35, 53, "files.service", "nginx", wait="disk", on=".*/prices.txt"))
def nginx_disk(stage: Stage) -> None:
    """the disk gives nginx only a few reads a second"""
    services.downloads(stage)
    services.administrator(stage)
    stage.at(35, lambda: stage.cgroups.limit_reads("files.service", stage.folder, 8))
    stage.at(53, lambda: stage.cgroups.limit_reads("files.service", stage.folder, None))


@case(Truth("cpu", 44, SPAN_S, "accounts.service", "accounts", function=r"main\.isAddress",
            says=["build"]))
def go_release(stage: Stage) -> None:
    """a new build compiles a regular expression for each use"""
    accounts = services.Accounts(stage)
    services.cron(stage)
    stage.at(44, lambda: accounts.deploy(2))


@case(Truth("memory", 25, SPAN_S, "shop.service", "gunicorn|python.*"))
def django_leak(stage: Stage) -> None:
    """a crawler asks for thumbnails, which are cached for ever"""
    shop = services.django(stage)
    services.cron(stage)
    stage.traffic(shop.get("/thumbnail"), 5, start=25)


@case(Truth("contention", 48, 63, "backup.service", "xz", says=[r"db\.service|postgres"]))
def xz_neighbour(stage: Stage) -> None:
    """a backup with a high weight takes the CPU that PostgreSQL is bound to"""
    services.Postgres(stage, services.on_one_cpu())
    stage.cgroups.add("backup.service")
    stage.cgroups.set_weight("backup.service", 40)
    stage.at(48, lambda: stage.run_for(15, "backup.service", [
        *services.on_one_cpu(), "xz", "-1", "--stdout", "--force", "/dev/urandom"]))


@case(Truth("cpu", 10, SPAN_S, "chat.service", "node", function="findSession"))
def node_drift(stage: Stage) -> None:
    """sessions pile up in a list that each request searches"""
    chat = services.node(stage)
    services.administrator(stage)
    stage.every(0.5, lambda: stage.now() > 10 and chat.get("/login")())


@case(Truth("waiting", 40, 58, "stock.service", "java", wait="lock"))
def java_monitor(stage: Stage) -> None:
    """audits sleep while they hold the monitor that every request needs"""
    stock = services.java(stage)
    services.cron(stage)
    stage.traffic(stock.get("/audit"), 20, clients=1, start=40, end=58)


@case(Truth("waiting", 40, 55, "logger.service", "cat", wait="other", says=["pipe"]))
def pipe_stall(stage: Stage) -> None:
    """a logger is stopped, and a program waits on its full pipe"""
    services.mailer(stage)
    services.administrator(stage)
    stage.at(40, services.shell(stage, "session-1.scope", "kill -STOP $(<logger.pid)"))
    stage.at(55, services.shell(stage, "session-1.scope", "kill -CONT $(<logger.pid)"))


@case(Truth("waiting", 35, 50, "mail.service", "python.*", function="save", wait="disk"))
def fsync_stall(stage: Stage) -> None:
    """the disk takes few writes from a program that syncs each letter"""
    stage.write("durable", "")
    services.mailer(stage)
    services.cron(stage)
    stage.at(35, lambda: stage.cgroups.limit_writes("mail.service", stage.folder, 3))
    stage.at(50, lambda: stage.cgroups.limit_writes("mail.service", stage.folder, None))


@case(Truth("memory", 45, 55, "mail.service", "python.*", says=["killed"]))
def oom_kill(stage: Stage) -> None:
    """a program fills its cgroup's memory within seconds, is killed and starts anew"""
    services.mailer(stage)
    services.administrator(stage)
    stage.cgroups.limit_memory("mail.service", 300)
    stage.at(45, lambda: stage.write("attachments", ""))


@case(Truth("churn", 50, SPAN_S, "mail.service", parent="python.*"))
def fork_per_letter(stage: Stage) -> None:
    """a program begins to run a shell for each letter"""
    services.mailer(stage)
    services.cron(stage)
    stage.at(50, lambda: stage.write("forking", ""))


@case(Truth("contention", 40, 60, "batch.service", "sha256sum", says=[r"shop\.service"]))
def equal_neighbour(stage: Stage) -> None:
    """three checksums share the shop's CPU, at the same weight"""
    services.django(stage, services.on_one_cpu())
    for _ in range(3):
        stage.at(40, lambda: stage.run_for(20, "batch.service", [
            *services.on_one_cpu(), "sha256sum", "/dev/zero"]))


@case(Truth("cpu", 0, SPAN_S, "report.service", "gzip", says=["schedule"]))
def scheduled_job(stage: Stage) -> None:
    """a job compresses for three seconds in every twenty"""
    services.redis(stage)
    services.cron(stage)
    stage.every(20, lambda: stage.run_for(3, "report.service", ["gzip", "-cf", "/dev/urandom"]))


@case(Truth("cpu", 61, 64, "shop.service", "gunicorn|python.*", function="Ledger.to_csv"))
def short_spike(stage: Stage) -> None:
    """the ledger is exported for only three seconds"""
    shop = services.django(stage)
    services.administrator(stage)
    stage.traffic(shop.get("/export"), 50, clients=1, start=61, end=64)


@case(Truth("waiting", 44, 52, "cache.service", "redis-.*", wait="sleep"))
def redis_sleep(stage: Stage) -> None:
    """a command puts Redis's one thread to sleep for eight seconds"""
    cache = services.redis(stage)
    services.cron(stage)
    stage.at(44, lambda: cache.ask("DEBUG SLEEP 8\r\nQUIT\r\n", b"+OK"))


@case(None)
def quiet_java(stage: Stage) -> None:
    """Java soon after its start, and cron"""
    services.java(stage)
    services.cron(stage)


@case(None)
def quiet_mailer(stage: Stage) -> None:
    """a program that syncs each letter and logs through a pipe, and someone's shell"""
    stage.write("durable", "")
    services.mailer(stage)
    services.administrator(stage)


@case(None)
def quiet_django(stage: Stage) -> None:
    """Django, and cron"""
    services.django(stage)
    services.cron(stage)


@case(None)
def quiet_postgres(stage: Stage) -> None:
    """PostgreSQL, and cron"""
    services.Postgres(stage)
    services.cron(stage)


@case(None)
def quiet_redis(stage: Stage) -> None:
    """Redis, and someone's shell"""
    services.redis(stage)
    services.administrator(stage)


@case(None)
def quiet_php(stage: Stage) -> None:
    """PHP-FPM behind nginx, and someone's shell"""
    services.php(stage)
    services.administrator(stage)


@case(None)
def quiet_nginx(stage: Stage) -> None:
    """nginx reading from the disk, and cron"""
    services.downloads(stage)
    services.cron(stage)


@case(None)
def quiet_go(stage: Stage) -> None:
    """a server in Go, cron and someone's shell"""
    services.Accounts(stage)
    services.cron(stage)
    services.administrator(stage)


@case(None)
def quiet_node(stage: Stage) -> None:
    """node, and someone's shell"""
    services.node(stage)
    services.administrator(stage)


@case(None)
def quiet_idle(stage: Stage) -> None:
    """nothing but cron and someone's shell"""
    services.cron(stage)
    services.administrator(stage)


@case(None)
def quiet_quota(stage: Stage) -> None:
    """Django under a quota that it meets now and then, and Redis"""
    services.django(stage)
    services.redis(stage)
    stage.cgroups.limit_cpu("shop.service", 0.5)


@case(None)
def quiet_reload(stage: Stage) -> None:
    """nginx replaces its workers once, beside cron"""
    services.downloads(stage)
    services.cron(stage)
    stage.at(47, services.shell(stage, "session-1.scope", "kill -HUP $(<files.service.pid)"))


@case(None)
def quiet_checkpoint(stage: Stage) -> None:
    """PostgreSQL is vacuumed and makes a checkpoint, beside someone's shell"""
    database = services.Postgres(stage)
    services.administrator(stage)
    stage.at(33, lambda: database.sql("VACUUM ANALYZE pgbench_accounts"))
    stage.at(61, lambda: database.sql("CHECKPOINT"))


@case(None)
def quiet_bgsave(stage: Stage) -> None:
    """Redis forks to save its keys, twice, beside cron"""
    cache = services.redis(stage)
    services.cron(stage)
    for second in 20, 70:
        stage.at(second, lambda: cache.ask("BGSAVE\r\nQUIT\r\n", b"+Background"))


@case(None)
def quiet_logrotate(stage: Stage) -> None:
    """a log of 20 MB is compressed, beside PHP"""
    services.php(stage)
    stage.write("access.log", (services.LICENCES / "GPL-3").read_text() * 600)
    stage.at(40, services.shell(stage, "logrotate.service", "gzip access.log; sleep 6"))


@case(None)
def quiet_restart(stage: Stage) -> None:
    """a server in Go is restarted in the same build, beside cron"""
    accounts = services.Accounts(stage)
    services.cron(stage)
    shutil.copy(stage.folder / "accounts", stage.folder / "release-1")
    stage.at(50, lambda: accounts.deploy(1))


@case(None)
def quiet_checks(stage: Stage) -> None:
    """a monitor starts Python every three seconds, beside node"""
    services.node(stage)
    stage.every(3, services.shell(stage, "monitor.service", "/usr/bin/python3 -c 'import json'"))


@case(None)
def quiet_script(stage: Stage) -> None:
    """someone runs a script that starts a hundred programs and pauses, beside Java"""
    services.java(stage)
    stage.at(35, services.shell(stage, "session-1.scope",
                                "for i in {1..50}; do date | wc; done; sleep 20; uptime"))


@case(None)
def quiet_late_start(stage: Stage) -> None:
    """a small service is started in mid-span, beside nginx"""
    services.downloads(stage)
    stage.at(40, lambda: stage.start("mail.service", [
        "/usr/bin/python3", services.install(stage, "mailer.py")]))


@case(None)
def quiet_shared(stage: Stage) -> None:
    """Django and PostgreSQL share one CPU"""
    services.django(stage, services.on_one_cpu())
    services.Postgres(stage, services.on_one_cpu())
