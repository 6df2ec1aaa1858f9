#include "cli/daemon/paths.h"

#include <stdio.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "daemon/settings/config-file.h"
#include "support/unit.h"

static void expect(const char *text, const char *socket, const char *state)
{
    AUTO_CLOSE int fd = OK(SYS(memfd_create("settings", MFD_CLOEXEC)));
    OK(io_write_all(fd, text, strlen(text)));
    char config[32];
    snprintf(config, sizeof(config), "/proc/self/fd/%d", fd);

    DaemonPaths paths;
    daemon_paths_read(config, &paths);
    ck_assert_str_eq(paths.socket, socket);
    ck_assert_str_eq(paths.state, state);

    CLEANUP(settings_deinit) Settings settings;
    settings_init(&settings);
    OK(config_load(config, NULL, &settings, NULL));
    ck_assert_str_eq(settings.socket, socket);
    ck_assert_str_eq(settings.state_directory, state);
}

START_TEST(the_paths_are_those_that_the_daemon_would_use)
{
    const char *socket = "/run/perfsnap/control", *state = "/var/lib/perfsnap";
    expect("[Daemon]\nInterval=5s\n", socket, state);
    expect("[Daemon]\nStateDirectory=/a b\nSocket=/s", "/s", "/a b");
    expect("#StateDirectory=/x\r\n  statedirectory = /a b  # here\r\n", socket, "/a b");
    expect("StateDirectory=/x\nStateDirectory=\"/a #b\" ; here\n", socket, "/a #b");
    expect("\xef\xbb\xbfstate-dir=/a\rsocket: /s\r", "/s", "/a");
    expect("state_directory=/a\nSocket=/s\nSocket=\n", socket, "/a");
}

UNIT_TESTS(the_paths_are_those_that_the_daemon_would_use)
