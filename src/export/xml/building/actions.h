/* What the builder does at the start and the end of each element, by section of the document. */
#pragma once

#include "export/xml/building/builder.h"

/* They return what a TagHandler does. */
typedef int StartAction(Builder *builder, Fields *fields);
typedef int EndAction(Builder *builder, Error *error);

/* heading.c */
StartAction builder_start_profile, builder_start_source, builder_start_label, builder_start_event,
    builder_start_cpu;
EndAction builder_end_heading;

/* symbols.c */
StartAction builder_start_symbol_data, builder_start_line, builder_start_location,
    builder_start_inlined;
EndAction builder_end_bytes, builder_end_location;
int builder_read_module(Builder *builder, Fields *fields, const char *name_attribute);

/* processes.c */
StartAction builder_start_process, builder_start_thread, builder_start_module, builder_start_symbol,
    builder_start_stack;

/* counts.c */
StartAction builder_start_sum, builder_start_stack_count;

static inline StringId intern(Builder *builder, Fields *fields, Slice text)
{
    if (text.size == 0)
        return 0;
    int id = strings_add_sized(&builder->profile->catalog.strings, text.data, text.size);
    if (id < 0)
        fields->status = id;
    return (StringId)MAX(id, 0);
}

static inline StringId text_of(Builder *builder, Fields *fields, const char *name)
{
    return intern(builder, fields, fields_optional(fields, name));
}

static inline StringId required_text(Builder *builder, Fields *fields, const char *name)
{
    return intern(builder, fields, fields_required(fields, name));
}

static inline uint32_t line_of(Fields *fields)
{
    return (uint32_t)fields_number_or(fields, "line", UINT32_MAX, 0);
}

static inline uint32_t resolve_number(const Map *map, Fields *fields, const char *name)
{
    uintptr_t found = (uintptr_t)map_get(map, fields_number(fields, name, UINT32_MAX));
    if (found == 0)
        fields_reject(fields, name, fields_optional(fields, name), "an id in this file");
    return (uint32_t)found - 1;
}

static inline int explain_lookup(int result, const char *kind, Slice id, Error *error)
{
    if (result == -ENOENT)
        return ERROR(error, -EBADMSG, "there is no %s with the id \"%.*s\"", kind, SLICE_SHOWN(id));
    return result;
}

static inline void set_account(Builder *builder, Account account)
{
    builder->open[builder->depth].account = account;
}
