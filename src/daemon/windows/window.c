#include "daemon/windows/window.h"

#include "common/base/clock.h"
#include "common/spool/format.h"

DEFINE_CLEANUP(Window, window_free)

int window_new(Window **out, const WindowPlan *plan)
{
    CLEANUP(window_freep) Window *window = malloc(sizeof(*window));
    if (!window)
        return -ENOMEM;
    /* Seconds are counted from the start as it is written, in whole milliseconds. */
    uint64_t start_since_1970_ns = (plan->start_ns + plan->epoch_ns) / NS_PER_MS * NS_PER_MS;
    *window = (Window){
        .id = plan->id,
        .sequence = plan->sequence,
        .start_ns = start_since_1970_ns - plan->epoch_ns,
        .epoch_ns = plan->epoch_ns,
        .sites = offset_table_ref(plan->sites),
        .spooled.catalog.catalog = &plan->sites->catalog,
    };
    heading_write(plan->heading, plan->sequence, start_since_1970_ns, &window->definitions);
    TRY(buffer_status(&window->definitions));
    TRY(spool_file_new(&window->file, plan->spool_dir_fd, plan->sequence));
    *out = TAKE(window);
    return 0;
}

void window_free(Window *window)
{
    offset_table_unref(window->sites);
    counts_deinit(&window->counts);
    VEC_DEINIT(&window->meters);
    buffer_deinit(&window->definitions);
    VEC_DEINIT(&window->symbols);
    VEC_DEINIT(&window->hot_sites);
    catalog_encoder_deinit(&window->spooled.catalog);
    VEC_DEINIT(&window->spooled.unnamed);
    VEC_DEINIT(&window->spooled.has_code);
    spool_file_unref(window->file);
    free(window);
}

size_t window_bytes(const Window *window)
{
    return counts_bytes(&window->counts) + VEC_BYTES(&window->symbols) +
           window->definitions.capacity + catalog_encoder_bytes(&window->spooled.catalog) +
           window->spooled.bytes;
}

static bool is_told(const Window *window, const Told *told, uint32_t revision)
{
    return told->window == window->id && told->revision == revision;
}

int window_tell_of(Window *window, Program *program, Task *task)
{
    Buffer *out = &window->definitions;
    size_t size_before = out->size;
    if (!is_told(window, &program->told, program->revision)) {
        BUFFER_PUT_NUMBERS(out, SPOOL_PROCESS, program->id, MAX(program->pid, 0),
                           program->started_ns);
        buffer_put_text(out, program->name);
        buffer_put_text(out, program->exe ? program->exe : "");
        buffer_put_text(out, program->cgroup ? program->cgroup : "");
    }
    if (!is_told(window, &task->told, task->revision)) {
        BUFFER_PUT_NUMBERS(out, SPOOL_THREAD, task->id, program->id, MAX(task->tid, 0));
        buffer_put_text(out, task->name);
    }
    if (out->failed) {
        buffer_truncate(out, size_before);
        return -ENOMEM;
    }
    program->told = (Told){window->id, program->revision};
    task->told = (Told){window->id, task->revision};
    return 0;
}

int window_count(Window *window, size_t meter, RowKey *key, const CallStack *stack, uint64_t period)
{
    key->stack = TRY(counts_add_stack(&window->counts, window->sites, stack));
    TRY(counts_add_sample(&window->counts, key, period));
    window->meters.items[meter].samples++;
    return 0;
}
