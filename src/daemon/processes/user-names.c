#include "daemon/processes/user-names.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"

/* Users come and go, and systemd gives a DynamicUser='s number to the next service. */
#define NAME_MAX_AGE_NS (60 * NS_PER_S)

#define PASSWD_ENTRY_MAX_BYTES (16 * KIB)

typedef struct UserName {
    uid_t uid;
    bool is_requested;
    uint64_t expires_ns;
    char text[LOGIN_NAME_MAX];
} UserName;

typedef struct NameJob {
    Job job;
    UserNames *names; /* for `finish` alone */
    uid_t uid;
    int error;
    char text[LOGIN_NAME_MAX];
} NameJob;

static void run_lookup(Job *job)
{
    NameJob *name_job = CONTAINER_OF(job, NameJob, job);
    char strings[PASSWD_ENTRY_MAX_BYTES];
    struct passwd entry, *found = NULL;
    name_job->error = -getpwuid_r(name_job->uid, &entry, strings, sizeof(strings), &found);
    if (found)
        snprintf(name_job->text, sizeof(name_job->text), "%s", found->pw_name);
}

static void finish_lookup(Job *job)
{
    NameJob *name_job = CONTAINER_OF(job, NameJob, job);
    UserNames *names = name_job->names;
    UserName *name = map_get(&names->by_uid, name_job->uid);
    names->requests--;
    name->is_requested = false;
    if (name_job->error == 0 && !text_equal(name->text, name_job->text)) {
        memcpy(name->text, name_job->text, sizeof(name->text));
        names->revision++;
    }
}

static void destroy_lookup(Job *job)
{
    free(CONTAINER_OF(job, NameJob, job));
}

static void request(UserNames *names, UserName *name, uint64_t now_ns)
{
    if (!names->pool && pool_new(&names->pool, "users", 1, names->mailbox) < 0)
        return;
    NameJob *name_job = malloc(sizeof(*name_job));
    if (!name_job)
        return;
    *name_job = (NameJob){
        .job = {.run = run_lookup, .finish = finish_lookup, .destroy = destroy_lookup},
        .names = names,
        .uid = name->uid,
    };
    name->is_requested = true;
    name->expires_ns = now_ns + NAME_MAX_AGE_NS;
    names->requests++;
    pool_submit(names->pool, &name_job->job);
}

static void drop_expired(UserNames *names, uint64_t now_ns)
{
    if (now_ns < names->emptied_ns + NAME_MAX_AGE_NS)
        return;
    names->emptied_ns = now_ns;
    MAP_FOREACH (UserName, name, &names->by_uid)
        if (!name->is_requested && name->expires_ns <= now_ns)
            free(map_remove(&names->by_uid, name->uid));
    if (names->by_uid.entries.count == USER_NAMES_MAX)
        log_warning(0, "more than %d users are active; the rest go by their numbers",
                    USER_NAMES_MAX);
}

static UserName *add_name(UserNames *names, uid_t uid, uint64_t now_ns)
{
    if (names->by_uid.entries.count == USER_NAMES_MAX)
        drop_expired(names, now_ns);
    if (names->by_uid.entries.count == USER_NAMES_MAX)
        return NULL;
    AUTO_FREE UserName *name = calloc(1, sizeof(*name));
    if (!name || map_put(&names->by_uid, uid, name) < 0)
        return NULL;
    name->uid = uid;
    return TAKE(name);
}

const char *user_names_get(UserNames *names, uid_t uid, uint64_t now_ns)
{
    UserName *name = map_get(&names->by_uid, uid) ?: add_name(names, uid, now_ns);
    if (!name)
        return "";
    if (!name->is_requested && name->expires_ns <= now_ns)
        request(names, name, now_ns);
    return name->text;
}

void user_names_deinit(UserNames *names)
{
    pool_free(names->pool, POOL_STALL_NS);
    MAP_FOREACH (UserName, name, &names->by_uid)
        free(name);
    map_deinit(&names->by_uid);
}
