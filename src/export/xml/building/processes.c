/* ProcessList: who ran what, with which stacks. */
#include "export/xml/building/actions.h"

int builder_start_process(Builder *builder, Fields *fields)
{
    Process process = {0};
    process.source = resolve_number(&builder->sources, fields, "source");
    process.pid = (uint32_t)fields_number(fields, "pid", UINT32_MAX);
    process.name = text_of(builder, fields, "name");
    process.exe = text_of(builder, fields, "exe");
    process.cgroup = text_of(builder, fields, "cgroup");
    if (fields_optional(fields, "started").data)
        process.started_ns = fields_time_ns(fields, "started");
    TRY(fields->status);
    builder->process = TRY(profile_add_process(builder->profile, &process));
    set_account(builder, (Account){LEVEL_PROCESS, {builder->process}});
    return 0;
}

int builder_start_thread(Builder *builder, Fields *fields)
{
    Thread thread = {.process = builder->process};
    thread.tid = (uint32_t)fields_number(fields, "tid", UINT32_MAX);
    thread.name = text_of(builder, fields, "name");
    TRY(fields->status);
    builder->thread = TRY(profile_add_thread(builder->profile, &thread));
    set_account(builder, (Account){LEVEL_THREAD, {builder->thread}});
    return 0;
}

int builder_start_module(Builder *builder, Fields *fields)
{
    uint32_t module = TRY(builder_read_module(builder, fields, "name"));
    set_account(builder, (Account){LEVEL_MODULE, {builder->thread, module}});
    return 0;
}

int builder_start_symbol(Builder *builder, Fields *fields)
{
    Slice id = fields_word(fields, "refid");
    TRY(fields->status);
    uint32_t symbol =
        TRY(explain_lookup(ids_find(&builder->symbols, id), "SymbolData", id, fields->error));
    const Account *module = &builder->open[builder->depth - 1].account;
    if (builder->profile->catalog.symbols.items[symbol].module != module->of[1])
        return ERROR(fields->error, -EBADMSG, "Symbol %.*s belongs to another Module",
                     SLICE_SHOWN(id));
    set_account(builder, (Account){LEVEL_SYMBOL, {builder->thread, symbol}});
    return 0;
}

int builder_start_stack(Builder *builder, Fields *fields)
{
    Slice ids = fields_required(fields, "frames");
    bool truncated = fields_switch(fields, "truncated", false);
    TRY(fields->status);

    Slice first = slice_take_word(&ids);
    uint32_t leaf = TRY(
        explain_lookup(ids_find(&builder->ticks, first), "VmaOffsetTick", first, fields->error));
    U32Vec *frames = &builder->frames;
    frames->count = 0;
    TRY(VEC_PUSH(frames, leaf));
    int r = ids_find_all(&builder->call_sites, &ids, frames);
    TRY(explain_lookup(r, "CallSite", ids, fields->error));
    builder->stack =
        TRY(profile_add_stack(builder->profile, frames->items, frames->count, truncated));
    return 0;
}
