/* Takes the place of browse.c in a build without ncurses. */
#include "cli/verbs/top/session.h"
#include "common/base/log.h"

int session_browse(UNUSED Session *session, UNUSED Error *error)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        log_warning(0, "top takes no keys, as perfsnap was built without ncurses; install ncurses' "
                       "development package, and build again with -Dncurses=enabled");
    return -ENOTTY;
}
