#include "cli/verbs/push/series.h"

#include "common/profile/container.h"
#include "export/formats/display-name.h"
#include "export/formats/pprof.h"

typedef struct SeriesEntry {
    Series series;        /* without `first` and `count` */
    uint32_t thread, cpu; /* these and `cgroup` are 0 unless threads are kept apart */
    StringId cgroup;
    ProfileEntry entry;
} SeriesEntry;

typedef VEC(SeriesEntry) SeriesEntries;

void series_list_deinit(SeriesList *list)
{
    VEC_DEINIT(&list->series);
    VEC_DEINIT(&list->entries);
    strings_deinit(&list->names);
}

void series_labels_deinit(SeriesLabels *labels)
{
    text_list_deinit(&labels->names);
    text_list_deinit(&labels->values);
}

/* Returns its id among the list's names. */
static int add_service(SeriesList *list, const Profile *profile, const ProfileEntry *entry,
                       SeriesScheme scheme)
{
    CLEANUP(buffer_deinit) Buffer service = {0};
    scheme_append_service(scheme, &service, profile, entry);
    TRY(buffer_status(&service));
    return strings_add(&list->names, buffer_text(&service));
}

static int add_entry(SeriesEntries *entries, SeriesList *list, const Profile *profile,
                     const ProfileEntry *entry, SeriesScheme scheme)
{
    uint32_t process = profile->threads.items[entry->key.thread].process;
    SeriesEntry item = {.entry = *entry};
    item.series.source = profile->processes.items[process].source;
    item.series.event = entry->key.event;
    item.series.wait = entry->key.wait;
    item.series.service = TRY(add_service(list, profile, entry, scheme));
    if (scheme == SERIES_BY_CONTAINER || scheme == SERIES_BY_PROCESS) {
        Container container = container_of_cgroup(profile_text(profile, entry->key.cgroup));
        item.series.container_id = TRY(strings_add(&list->names, container.id));
        item.series.pod_uid = TRY(strings_add(&list->names, container.pod_uid));
    }
    if (scheme == SERIES_BY_PROCESS) {
        item.series.process = process;
        item.thread = entry->key.thread;
        item.cpu = (uint32_t)entry->key.cpu;
        item.cgroup = entry->key.cgroup;
    }
    return VEC_PUSH(entries, item);
}

static int compare_series(const Series *a, const Series *b)
{
    const uint32_t keys[][2] = {
        {a->source, b->source},   {a->event, b->event},     {a->service, b->service},
        {a->wait, b->wait},       {a->pod_uid, b->pod_uid}, {a->container_id, b->container_id},
        {a->process, b->process},
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    const SeriesEntry *a = left, *b = right;
    int order = compare_series(&a->series, &b->series) ?: COMPARE(a->thread, b->thread);
    order = order ?: COMPARE(a->cgroup, b->cgroup) ?: COMPARE(a->cpu, b->cpu);
    return order ?: COMPARE(a->entry.key.stack, b->entry.key.stack);
}

static int take_entry(SeriesList *list, const SeriesEntry *item, const SeriesEntry *previous)
{
    if (previous && compare_entries(previous, item) == 0) {
        count_add(&list->entries.items[list->entries.count - 1].count, item->entry.count);
        return 0;
    }
    if (!previous || compare_series(&previous->series, &item->series) != 0) {
        Series series = item->series;
        series.first = list->entries.count;
        TRY(VEC_PUSH(&list->series, series));
    }
    list->series.items[list->series.count - 1].count++;
    return VEC_PUSH(&list->entries, item->entry);
}

int series_list_build(SeriesList *list, const Profile *profile, SeriesScheme scheme)
{
    list->scheme = scheme;
    AUTO_VEC SeriesEntries entries = {0};
    VEC_FOREACH (entry, &profile->entries)
        if (entry->count.samples > 0)
            TRY(add_entry(&entries, list, profile, entry, scheme));
    VEC_SORT(&entries, compare_entries);
    VEC_FOREACH (item, &entries)
        TRY(take_entry(list, item, item > entries.items ? item - 1 : NULL));
    return 0;
}

static int add_cut(TextList *list, const char *text)
{
    AUTO_FREE char *cut = strndup(text, text_clean_length(text, strnlen(text, LABEL_MAX_BYTES)));
    return cut ? text_list_add(list, cut) : -ENOMEM;
}

static int add_label(SeriesLabels *labels, const char *name, const char *value)
{
    if (value[0] == '\0')
        return 0;
    bool fits = labels->names.count < SERIES_LABELS_MAX;
    VEC_FOREACH (known, &labels->names)
        fits &= strncmp(*known, name, LABEL_MAX_BYTES) != 0;
    if (!fits) {
        labels->left_out++;
        return 0;
    }
    TRY(add_cut(&labels->names, name));
    return add_cut(&labels->values, value);
}

static int add_profile_name(SeriesLabels *labels, const Profile *profile, uint32_t event)
{
    if (profile->events.items[event].kind == SAMPLE_WAITING)
        return add_label(labels, "__name__", "process_waiting");
    if (event_is_first_clock(profile, event))
        return add_label(labels, "__name__", "process_cpu");
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_append_text(&name, "perf_");
    pprof_append_identifier(&name, profile_text(profile, profile->events.items[event].name));
    TRY(buffer_status(&name));
    return add_label(labels, "__name__", name.data);
}

static int add_users_label(SeriesLabels *labels, const Series *series, const char *key,
                           const char *value)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    static const char prefix[] = "label_";
    buffer_append_text(&name, prefix);
    pprof_append_identifier(&name, key);
    TRY(buffer_status(&name));

    const char *plain = name.data + strlen(prefix);
    bool reserved = plain[0] == '\0' || text_after(plain, "__") || text_equal(plain, "host") ||
                    text_equal(plain, "service_name") ||
                    (series->wait != WAIT_NONE && text_equal(plain, "wait")) ||
                    (series->container_id && text_equal(plain, "container_id")) ||
                    (series->pod_uid && text_equal(plain, "k8s_pod_uid"));
    return add_label(labels, reserved ? name.data : plain, value);
}

int series_labels_build(SeriesLabels *labels, const Profile *profile, const SeriesList *list,
                        const Series *series)
{
    TRY(add_profile_name(labels, profile, series->event));
    TRY(add_label(labels, "service_name", strings_get(&list->names, series->service)));
    TRY(add_label(labels, "host",
                  profile_text(profile, profile->sources.items[series->source].host)));
    TRY(add_label(labels, "wait", wait_kind_name(series->wait)));
    TRY(add_label(labels, "container_id", strings_get(&list->names, series->container_id)));
    TRY(add_label(labels, "k8s_pod_uid", strings_get(&list->names, series->pod_uid)));
    VEC_FOREACH (label, &profile->labels)
        if (label->source == series->source)
            TRY(add_users_label(labels, series, profile_text(profile, label->key),
                                profile_text(profile, label->value)));
    return 0;
}
