#include "daemon/tracing/inquirer.h"

#include "common/base/clock.h"
#include "common/base/sort.h"

/* Small enough that a symbolizer that keeps answering is not taken for one that hangs. */
enum { QUESTION_MAX_SITES = 2048 };

#define RULES_RETRY_NS (10 * NS_PER_S) /* until then, stacks end in a file whose rules failed */
#define CANCEL_GRACE_NS (10 * NS_PER_S)

typedef struct Question Question;

typedef struct Topic {
    int (*ask)(Question *question); /* on the lane's thread */
    void (*take_answer)(Question *question, File *file /* or NULL */);
    void (*release)(Sites *sites, uint32_t site); /* so that it can be wanted again */
    bool needs_mapped_file;
} Topic;

/* About some sites of one file. */
struct Question {
    Job job;
    const Topic *topic;
    Inquirer *inquirer;
    Lane *lane;
    Symbolizer *symbolizer;
    Subject *subject;
    Sites *sites;
    uint32_t file;
    int error;

    U32Vec site_ids;
    U64Vec offsets;
    VEC(CodeRange) ranges; /* in place of offsets, for code */

    Catalog catalog;
    U32Vec locations;
    VEC(UnwindRow) rules;
    Buffer code;
    VEC(bool) has_code;
};

static int ask_names(Question *question)
{
    TRY(VEC_EXTEND(&question->locations, question->offsets.count));
    return symbolizer_name(question->symbolizer, question->subject, question->offsets.items,
                           question->offsets.count, &question->catalog, question->locations.items);
}

static void take_names(Question *question, File *file)
{
    const Catalog *answers = &question->catalog;
    CLEANUP(catalog_import_deinit)
    CatalogImport import = {.to = &question->sites->catalog, .from = answers};
    for (size_t i = 0; i < question->site_ids.count; i++) {
        /* A JIT may write its map much later, so that blank is not final. */
        uint32_t answer = question->locations.items[i];
        if (file && file->kind == FILE_JIT &&
            !answers->symbols.items[answers->locations.items[answer].symbol].resolved)
            continue;
        int location = catalog_import_location(&import, answer);
        if (location >= 0)
            question->sites->all.items[question->site_ids.items[i]].location = (uint32_t)location;
    }
}

static void release_name(Sites *sites, uint32_t site)
{
    sites->all.items[site].name_asked = false;
}

static int ask_rules(Question *question)
{
    TRY(VEC_EXTEND(&question->rules, question->offsets.count));
    return symbolizer_find_rules(question->symbolizer, question->subject, question->offsets.items,
                                 question->offsets.count, question->rules.items);
}

static void take_rules(Question *question, UNUSED File *file)
{
    for (size_t i = 0; i < question->site_ids.count; i++) {
        const UnwindRow *row = &question->rules.items[i];
        question->sites->all.items[question->site_ids.items[i]].rule = row->rule;
        reaches_add(&question->sites->reaches, question->file, question->offsets.items[i], row);
    }
}

static void release_rule(Sites *sites, uint32_t site)
{
    sites->all.items[site].rule_asked = false;
}

static int ask_code(Question *question)
{
    VEC_FOREACH (range, &question->ranges)
        buffer_extend(&question->code, range->size);
    TRY(buffer_status(&question->code));
    TRY(VEC_EXTEND(&question->has_code, question->ranges.count));
    return symbolizer_read_codes(question->symbolizer, question->subject, question->ranges.items,
                                 question->ranges.count, (uint8_t *)question->code.data,
                                 question->has_code.items);
}

static void take_code(Question *question, UNUSED File *file)
{
    Catalog *catalog = &question->sites->catalog;
    const char *code = question->code.data;
    for (size_t i = 0; i < question->site_ids.count; code += question->ranges.items[i++].size) {
        const Symbol *symbol = sites_symbol(question->sites, question->site_ids.items[i]);
        if (question->has_code.items[i])
            catalog_set_code(catalog, (uint32_t)(symbol - catalog->symbols.items), code);
    }
}

/* Another file may yet have the same symbol. */
static void release_code(Sites *sites, uint32_t site)
{
    sites->code_asked.items[sites_symbol(sites, site) - sites->catalog.symbols.items] = false;
}

static const Topic topic_names = {ask_names, take_names, release_name, false};
static const Topic topic_rules = {ask_rules, take_rules, release_rule, true};
static const Topic topic_code = {ask_code, take_code, release_code, true};

static void run_question(Job *job)
{
    Question *question = CONTAINER_OF(job, Question, job);
    question->error = question->topic->ask(question);
}

static void finish_question(Job *job)
{
    Question *question = CONTAINER_OF(job, Question, job);
    Files *files = question->inquirer->files;
    File *file = files_get(files, question->file);
    if (question->error == 0)
        question->topic->take_answer(question, file);
    else if (file && question->topic == &topic_rules)
        file->no_rules_until_ns = files->now_ns + RULES_RETRY_NS;

    /* Code that the file does not have is not asked for again. */
    if (question->topic != &topic_code || question->error < 0) {
        VEC_FOREACH (site, &question->site_ids)
            question->topic->release(question->sites, *site);
    }
    if (file)
        file->questions--;
    question->sites->code_questions -= question->topic == &topic_code;
    question->lane->questions--;
    question->lane->answered |= question->topic != &topic_code;
}

static void destroy_question(Job *job)
{
    Question *question = CONTAINER_OF(job, Question, job);
    subject_unref(question->subject);
    sites_unref(question->sites);
    VEC_DEINIT(&question->site_ids);
    VEC_DEINIT(&question->offsets);
    VEC_DEINIT(&question->ranges);
    VEC_DEINIT(&question->has_code);
    catalog_deinit(&question->catalog);
    VEC_DEINIT(&question->locations);
    VEC_DEINIT(&question->rules);
    buffer_deinit(&question->code);
    free(question);
}

static Question *question_new(const Lane *lane, Subject *subject, bool quiet)
{
    Question *question = calloc(1, sizeof(*question));
    if (!question)
        return NULL;
    question->job = (Job){.destroy = destroy_question, .quiet = quiet};
    question->symbolizer = lane->symbolizer;
    question->subject = subject_ref(subject);
    return question;
}

static int list_sites(Question *question, const uint32_t *site_ids, size_t count)
{
    TRY(VEC_APPEND(&question->site_ids, site_ids, count));
    for (size_t i = 0; i < count; i++) {
        const Symbol *symbol = sites_symbol(question->sites, site_ids[i]);
        if (question->topic == &topic_code)
            TRY(VEC_PUSH(&question->ranges, (CodeRange){symbol->address, symbol->size}));
        else
            TRY(VEC_PUSH(&question->offsets, question->sites->all.items[site_ids[i]].key.offset));
    }
    return 0;
}

/* What one call of an inquirer_ask function is about. */
typedef struct Errand {
    Inquirer *inquirer;
    const Topic *topic;
    Lane *lane;
    Sites *sites;
    bool quiet;
} Errand;

static int submit(const Errand *errand, File *file, const uint32_t *site_ids, size_t count)
{
    if (!file || !file->subject ||
        (errand->topic->needs_mapped_file && file->kind != FILE_MAPPED && file->kind != FILE_VDSO))
        return -ENOENT;
    Question *question = question_new(errand->lane, file->subject, errand->quiet);
    if (!question)
        return -ENOMEM;
    question->job.run = run_question;
    question->job.finish = finish_question;
    question->topic = errand->topic;
    question->inquirer = errand->inquirer;
    question->lane = errand->lane;
    question->sites = sites_ref(errand->sites);
    question->file = file->id;
    if (list_sites(question, site_ids, count) < 0) {
        destroy_question(&question->job);
        return -ENOMEM;
    }

    file->questions++;
    errand->lane->questions++;
    errand->sites->code_questions += errand->topic == &topic_code;
    pool_submit(errand->lane->pool, &question->job);
    return 0;
}

/* By file, then offset. */
static int sort_sites(const Site *all, U32Vec *ids)
{
    size_t count = ids->count;
    AUTO_FREE Keyed *order = reallocarray(NULL, 2 * count, sizeof(*order));
    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const SiteKey *key = &all[ids->items[i]].key;
        order[i] = (Keyed){key->offset, (uint64_t)key->file << 32 | ids->items[i]};
    }
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = order[i].value >> 32;
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++)
        ids->items[i] = (uint32_t)order[i].value;
    return 0;
}

static void ask(const Errand *errand, U32Vec *wanted)
{
    const Site *all = errand->sites->all.items;
    if (wanted->count == 0 || sort_sites(all, wanted) < 0)
        return;
    const Files *files = errand->inquirer->files;
    uint32_t *ids = wanted->items;

    size_t kept = 0;
    for (size_t first = 0, end = 0; first < wanted->count; first = end) {
        uint32_t file_id = all[ids[first]].key.file;
        while (end < wanted->count && end - first < QUESTION_MAX_SITES &&
               all[ids[end]].key.file == file_id)
            end++;

        File *file = files_get(files, file_id);
        if (file && !file->subject && files_is_reachable(files, file)) {
            memmove(&ids[kept], &ids[first], (end - first) * sizeof(*ids));
            kept += end - first;
        } else if (submit(errand, file, &ids[first], end - first) < 0) {
            for (size_t i = first; i < end; i++)
                errand->topic->release(errand->sites, ids[i]);
            errand->lane->answered |= errand->topic == &topic_rules;
        }
    }
    wanted->count = kept;
    pool_tend(errand->lane->pool);
}

void inquirer_ask_names(Inquirer *inquirer, Sites *sites, bool quiet)
{
    ask(&(Errand){inquirer, &topic_names, &inquirer->names, sites, quiet}, &sites->want_name);
}

void inquirer_ask_rules(Inquirer *inquirer, Sites *sites, bool quiet)
{
    ask(&(Errand){inquirer, &topic_rules, &inquirer->rules, sites, quiet}, &sites->want_rule);
}

void inquirer_ask_code(Inquirer *inquirer, Sites *sites, bool quiet)
{
    ask(&(Errand){inquirer, &topic_code, &inquirer->names, sites, quiet}, &sites->want_code);
}

static void run_forget(Job *job)
{
    Question *question = CONTAINER_OF(job, Question, job);
    symbolizer_forget(question->symbolizer, question->subject);
}

static void forget_in(Lane *lane, Subject *subject)
{
    Question *question = question_new(lane, subject, true);
    if (question) {
        question->job.run = run_forget;
        pool_submit(lane->pool, &question->job);
    }
}

void inquirer_forget(void *inquirer, Subject *subject)
{
    forget_in(&((Inquirer *)inquirer)->names, subject);
    forget_in(&((Inquirer *)inquirer)->rules, subject);
}

static int lane_init(Lane *lane, const char *name, const TextList *debug_directories,
                     Mailbox *mailbox)
{
    TRY(symbolizer_new(&lane->symbolizer, debug_directories));
    return pool_new(&lane->pool, name, 1, mailbox);
}

static void lane_deinit(Lane *lane)
{
    if (!lane->symbolizer)
        return;
    symbolizer_cancel(lane->symbolizer);
    /* A thread that was abandoned is still using its symbolizer. */
    if (pool_free(lane->pool, CANCEL_GRACE_NS))
        symbolizer_free(lane->symbolizer);
}

int inquirer_init(Inquirer *inquirer, Files *files, const TextList *debug_directories,
                  Mailbox *mailbox)
{
    *inquirer = (Inquirer){.files = files};
    TRY(lane_init(&inquirer->names, "names", debug_directories, mailbox));
    return lane_init(&inquirer->rules, "rules", debug_directories, mailbox);
}

void inquirer_deinit(Inquirer *inquirer)
{
    lane_deinit(&inquirer->names);
    lane_deinit(&inquirer->rules);
}
