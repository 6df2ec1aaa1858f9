#include "export/xml/building/builder.h"

#include <inttypes.h>

#include "export/xml/building/actions.h"

void builder_init(Builder *builder, Profile *profile, Thoroughness thoroughness)
{
    *builder = (Builder){
        .profile = profile,
        .thoroughness = thoroughness,
        .open = {{.element = ELEMENT_DOCUMENT}},
        .symbols.letter = 's',
        .ticks.letter = 't',
        .call_sites.letter = 'c',
    };
}

void builder_deinit(Builder *builder)
{
    map_deinit(&builder->sources);
    map_deinit(&builder->events);
    ids_deinit(&builder->symbols);
    ids_deinit(&builder->ticks);
    ids_deinit(&builder->call_sites);
    audit_deinit(&builder->audit);
    buffer_deinit(&builder->location_number);
    VEC_DEINIT(&builder->tick_counts);
    buffer_deinit(&builder->digits);
    VEC_DEINIT(&builder->frames);
}

static int start_section(Builder *builder, Fields *fields)
{
    Element section = builder->open[builder->depth].element;
    Element expected = builder->last_section == ELEMENT_UNKNOWN   ? ELEMENT_HEADING
                       : builder->last_section == ELEMENT_HEADING ? ELEMENT_SYMBOL_DATA_LIST
                                                                  : ELEMENT_PROCESS_LIST;
    if (section != expected || section == builder->last_section)
        return ERROR(fields->error, -EBADMSG,
                     "Profile must hold SampleInfo, SymbolDataList and ProcessList, in this order");
    builder->last_section = section;
    return 0;
}

static const struct {
    StartAction *start;
    EndAction *end;
} actions[ELEMENT_LIMIT] = {
    [ELEMENT_PROFILE] = {builder_start_profile, NULL},
    [ELEMENT_HEADING] = {start_section, builder_end_heading},
    [ELEMENT_SOURCE] = {builder_start_source, NULL},
    [ELEMENT_LABEL] = {builder_start_label, NULL},
    [ELEMENT_EVENT] = {builder_start_event, NULL},
    [ELEMENT_CPU] = {builder_start_cpu, NULL},
    [ELEMENT_SYMBOL_DATA_LIST] = {start_section, NULL},
    [ELEMENT_SYMBOL_DATA] = {builder_start_symbol_data, NULL},
    [ELEMENT_BYTES] = {NULL, builder_end_bytes},
    [ELEMENT_LINE] = {builder_start_line, NULL},
    [ELEMENT_TICK] = {builder_start_location, builder_end_location},
    [ELEMENT_CALL_SITE] = {builder_start_location, builder_end_location},
    [ELEMENT_INLINED] = {builder_start_inlined, NULL},
    [ELEMENT_PROCESS_LIST] = {start_section, NULL},
    [ELEMENT_PROCESS] = {builder_start_process, NULL},
    [ELEMENT_THREAD] = {builder_start_thread, NULL},
    [ELEMENT_MODULE] = {builder_start_module, NULL},
    [ELEMENT_SYMBOL] = {builder_start_symbol, NULL},
    [ELEMENT_STACK] = {builder_start_stack, NULL},
    [ELEMENT_STACK_COUNT] = {builder_start_stack_count, NULL},
    [ELEMENT_SUM] = {builder_start_sum, NULL},
};

static int on_start(void *context, const Tag *tag, Error *error)
{
    Builder *builder = context;
    if (builder->depth == XML_DEPTH_MAX)
        return ERROR(error, -EFBIG, "it nests deeper than the limit of %d", XML_DEPTH_MAX);
    const OpenElement *parent = &builder->open[builder->depth++];
    Element element = element_find(parent->element, tag->name);
    if (element == ELEMENT_UNKNOWN && parent->element == ELEMENT_DOCUMENT)
        return ERROR(error, -EBADMSG, "it is no perfsnap snapshot: its root is %.*s, not Profile",
                     SLICE_SHOWN(tag->name));
    if (element_is_derived(element) && builder->thoroughness != READ_AND_AUDIT)
        element = ELEMENT_UNKNOWN;

    builder->open[builder->depth] = (OpenElement){element, parent->account};
    Fields fields = {.tag = tag, .error = error};
    return actions[element].start ? actions[element].start(builder, &fields) : 0;
}

static int on_end(void *context, Error *error)
{
    Builder *builder = context;
    Element element = builder->open[builder->depth].element;
    int result = actions[element].end ? actions[element].end(builder, error) : 0;
    builder->depth--;
    return result;
}

static int on_text(void *context, Slice text, UNUSED Error *error)
{
    Builder *builder = context;
    if (builder->open[builder->depth].element == ELEMENT_BYTES)
        buffer_append(&builder->digits, text.data, text.size);
    return 0;
}

TagHandler builder_handler(Builder *builder)
{
    return (TagHandler){on_start, on_end, on_text, builder};
}

typedef struct EventTotal {
    uint64_t of_cpus, of_stacks;
} EventTotal;

static int check_cpus(const Profile *profile, Error *error)
{
    AUTO_VEC VEC(EventTotal) samples = {0};
    TRY(VEC_EXTEND(&samples, profile->events.count));
    if (!samples.items)
        return 0;
    VEC_FOREACH (cpu, &profile->cpus)
        samples.items[cpu->event].of_cpus += cpu->samples;
    VEC_FOREACH (entry, &profile->entries)
        samples.items[entry->key.event].of_stacks += entry->count.samples;
    for (size_t i = 0; i < samples.count; i++)
        if (samples.items[i].of_cpus != samples.items[i].of_stacks)
            return ERROR(error, -EBADMSG,
                         "the sums do not hold: the CPUs have %" PRIu64
                         " samples of %s, but the stacks have %" PRIu64,
                         samples.items[i].of_cpus,
                         profile_text(profile, profile->events.items[i].name),
                         samples.items[i].of_stacks);
    return 0;
}

int builder_finish(Builder *builder, Error *error)
{
    if (builder->last_section != ELEMENT_PROCESS_LIST)
        return ERROR(error, -EBADMSG, "Profile has no ProcessList");
    if (builder->thoroughness == READ_AND_AUDIT)
        TRY(audit_finish(&builder->audit, builder->profile, error));
    return check_cpus(builder->profile, error);
}
