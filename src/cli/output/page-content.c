#include "cli/output/page-content.h"

#include "cli/output/page-findings.h"
#include "query/selection/pieces.h"

enum {
    CGROUPS_MAX = 25,          /* as many as `resources` shows */
    MACHINES_MAX = 10,         /* so that a fleet's machines leave room for its cgroups */
    CGROUP_PAGE_BYTES = 20000, /* a small page has one cgroup for each such amount of its size */
    RESOURCES_DIVISOR = 10,    /* they may take a tenth of a page */
};

void page_content_deinit(PageContent *content)
{
    bounded_merge_deinit(&content->merge);
    page_notes_deinit(&content->notes);
    resource_table_deinit(&content->resources);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    PageContent *content = context;
    TRY(resource_table_add(&content->resources, profile));
    VEC_DEINIT(&profile->usage);
    return pieces_add(&content->merge, profile);
}

static PageInterval interval_of(const UsageSum *sum)
{
    const Usage *usage = &sum->usage;
    return (PageInterval){
        {usage->start_ns, usage->end_ns},
        {
            [READING_SECONDS] = usage_figure(sum, FIGURE_SECONDS),
            [READING_CORES] = usage_figure(sum, FIGURE_CORES),
            [READING_CPU_LIMIT_CORES] = usage_figure(sum, FIGURE_CPU_LIMIT_CORES),
            [READING_PERIODS] = (double)usage->values[RESOURCE_PERIODS],
            [READING_THROTTLED_PERCENT] = usage_figure(sum, FIGURE_THROTTLED_PERCENT),
            [READING_CPU_PRESSURE_PERCENT] = usage_figure(sum, FIGURE_CPU_PRESSURE_PERCENT),
            [READING_MEMORY_PRESSURE_PERCENT] = usage_figure(sum, FIGURE_MEMORY_PRESSURE_PERCENT),
            [READING_IO_PRESSURE_PERCENT] = usage_figure(sum, FIGURE_IO_PRESSURE_PERCENT),
            [READING_MEMORY_PEAK_BYTES] = usage_figure(sum, FIGURE_MEMORY_PEAK_BYTES),
            [READING_MEMORY_LIMIT_BYTES] = usage_figure(sum, FIGURE_MEMORY_LIMIT_BYTES),
            [READING_OOM_KILLS] = usage_figure(sum, FIGURE_OOM_KILLS),
        },
    };
}

static int note_cgroup(PageContent *content, const ResourceRow *row)
{
    PageNotes *notes = &content->notes;
    PageCgroup added = {.held_back = resource_row_met_a_limit(row)};
    added.name = TRY(strings_add(&notes->strings, resource_name(&content->resources, row)));
    if (!content->merge.redact)
        added.host =
            TRY(strings_add(&notes->strings, resource_text(&content->resources, row->host)));
    TRY(VEC_PUSH(&notes->cgroups, added));
    PageCgroup *cgroup = &notes->cgroups.items[notes->cgroups.count - 1];
    VEC_FOREACH (point, &row->timeline)
        TRY(VEC_PUSH(&cgroup->intervals, interval_of(point)));
    return 0;
}

/* Moves the machines beyond the first few to the end of a sorted table. Returns the others' count.
 */
static size_t put_cgroups_forward(ResourceTable *table, size_t machines)
{
    size_t kept = MIN(machines, (size_t)MACHINES_MAX);
    for (size_t i = machines; i < table->rows.count; i++, kept++)
        SWAP(table->rows.items[kept], table->rows.items[i]);
    return kept;
}

/* Redaction leaves a machine's figures, but not those of several, which only their names tell
 * apart. */
static int note_resources(PageContent *content)
{
    ResourceTable *table = &content->resources;
    resource_table_sort(table);
    size_t machines = 0;
    VEC_FOREACH (row, &table->rows)
        machines += row->scope == USAGE_OF_MACHINE;
    size_t rows = content->merge.redact ? machines == 1 : put_cgroups_forward(table, machines);

    uint64_t page_bytes = content->merge.page_max_bytes ?: UINT64_MAX;
    resource_table_limit(table, MIN(rows, MIN(page_bytes / CGROUP_PAGE_BYTES, (size_t)CGROUPS_MAX)),
                         page_bytes / RESOURCES_DIVISOR / PAGE_INTERVAL_BYTES);
    VEC_FOREACH (row, &table->rows)
        TRY(note_cgroup(content, row));
    return 0;
}

int page_content_load(PageContent *content, const Selection *selection, ReadObserver *observer,
                      Coverage *coverage, Error *error)
{
    content->resources.with_timelines = true;
    TRY(selection_read(selection, observer, add_profile, content, coverage, error));
    TRY(note_resources(content));
    if (coverage->lacks & LACKS_SECONDS)
        return 0;
    return page_note_findings(selection, content->merge.redact, &content->notes);
}
