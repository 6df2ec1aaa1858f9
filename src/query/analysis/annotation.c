#include "query/analysis/annotation.h"

#include <assert.h>
#include <string.h>

#include "common/profile/own-frame.h"
#include "common/profile/scripts.h"
#include "query/selection/function-match.h"

enum { UNSEEN, ELSEWHERE, FIRST_LEVEL }; /* per location; FIRST_LEVEL + n is inline level n */

void annotation_deinit(Annotation *annotation)
{
    code_index_deinit(&annotation->code);
    VEC_DEINIT(&annotation->lines.list);
    index_deinit(&annotation->lines.index);
    VEC_DEINIT(&annotation->offsets.list);
    index_deinit(&annotation->offsets.index);
    VEC_FOREACH (body, &annotation->bodies)
        free(body->code);
    VEC_DEINIT(&annotation->bodies);
    VEC_DEINIT(&annotation->keys);
}

static WantedFunction wanted_function(const Annotation *annotation)
{
    return (WantedFunction){annotation->function, annotation->is_pattern};
}

static uint32_t classify(const Annotation *annotation, const Catalog *catalog, uint32_t location)
{
    for (uint32_t level = 0; level < location_frame_count(&catalog->locations.items[location]);
         level++) {
        Frame frame = location_frame(catalog, location, level);
        if (frame_matches(wanted_function(annotation), catalog, &frame))
            return FIRST_LEVEL + level;
    }
    return ELSEWHERE;
}

static int intern_body(Annotation *annotation, const Body *body)
{
    VEC_FOREACH (known, &annotation->bodies)
        if (known->module == body->module && known->address == body->address &&
            known->size == body->size && known->name == body->name)
            return (int)(known - annotation->bodies.items);
    TRY(VEC_PUSH(&annotation->bodies, *body));
    return (int)annotation->bodies.count - 1;
}

static int find_body(Annotation *annotation, const ProfileEntry *entry, const Symbol *symbol)
{
    const Profile *profile = annotation->code.profile;
    const Process *process =
        &profile->processes.items[profile->threads.items[entry->key.thread].process];
    Body wanted = {.address = symbol->address, .size = symbol->size};
    wanted.module = TRY(code_index_module(&annotation->code, symbol->module));
    wanted.name = TRY(code_index_string(&annotation->code, symbol->name));
    wanted.arch =
        TRY(code_index_string(&annotation->code, profile->sources.items[process->source].arch));
    int position = TRY(intern_body(annotation, &wanted));

    Body *body = &annotation->bodies.items[position];
    if (symbol->code && !body->code) {
        body->code = TRY_ALLOC(malloc(body->size));
        memcpy(body->code, symbol->code, body->size);
    }
    return position;
}

static int add_to_hotspot(Hotspots *spots, const Hotspot *spot, Cost cost)
{
    uint64_t hash = hash_pair(hash_pair(spot->body, spot->offset), spot->line);
    int position = -1;
    INDEX_FOREACH (i, &spots->index, hash) {
        const Hotspot *known = &spots->list.items[i];
        if (known->body == spot->body && known->offset == spot->offset &&
            known->line == spot->line && known->file == spot->file)
            position = (int)i;
    }
    if (position < 0)
        position = TRY(INDEX_PUSH(&spots->index, hash, &spots->list, *spot));
    cost_add(&spots->list.items[position].cost, cost);
    return 0;
}

static int add_frame(Annotation *annotation, const ProfileEntry *entry, const Frame *frame,
                     Cost cost)
{
    const Catalog *catalog = &annotation->code.profile->catalog;
    cost_add(&annotation->cost, cost);
    if (entry_is_of_step(annotation->code.profile, entry)) {
        cost_add(&annotation->in_steps, cost);
        return 0;
    }

    Hotspot spot = {.line = frame->line};
    spot.file = TRY(code_index_string(&annotation->code, frame->file));
    if (spot.line > 0)
        TRY(add_to_hotspot(&annotation->lines, &spot, cost));
    if (location_is_of_script(catalog, frame->location))
        return 0;

    Frame innermost = location_frame(catalog, frame->location, 0);
    spot.inlined = TRY(
        code_index_string(&annotation->code, innermost.name != frame->name ? innermost.name : 0));
    spot.body = TRY(find_body(annotation, entry, &catalog->symbols.items[frame->symbol]));
    spot.offset = catalog->locations.items[frame->location].offset;
    cost_add(&annotation->bodies.items[spot.body].cost, cost);
    return add_to_hotspot(&annotation->offsets, &spot, cost);
}

/* In a recursion the innermost frame alone counts, so that the shares add up. */
static int add_entry(Annotation *annotation, const ProfileEntry *entry, U32Vec *classes)
{
    const Profile *profile = annotation->code.profile;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(profile, stack)[i];
        assert(classes->items);
        if (classes->items[location] == UNSEEN)
            classes->items[location] = classify(annotation, &profile->catalog, location);
        if (classes->items[location] == ELSEWHERE)
            continue;
        Frame frame =
            location_frame(&profile->catalog, location, classes->items[location] - FIRST_LEVEL);
        return add_frame(annotation, entry, &frame,
                         i == own_frame(profile, entry).position ? (Cost){.own = entry->count}
                                                                 : (Cost){.calls = entry->count});
    }
    bool needs_suggestions = cost_weight(annotation->cost) == 0;
    return needs_suggestions
               ? code_index_expand(&annotation->code, entry->key.stack, &annotation->keys)
               : 0;
}

int annotation_add(Annotation *annotation, const Profile *profile)
{
    TRY(code_index_begin(&annotation->code, profile));
    VEC_FOREACH (event, &profile->events)
        annotation->event = TRY(code_index_string(&annotation->code, event->name));
    annotation->is_pattern =
        function_prefer_exact(wanted_function(annotation), &profile->catalog).is_pattern;
    AUTO_VEC U32Vec classes = {0};
    TRY(VEC_EXTEND(&classes, profile->catalog.locations.count));
    VEC_FOREACH (entry, &profile->entries) {
        count_add(&annotation->total, entry->count);
        TRY(add_entry(annotation, entry, &classes));
    }
    return 0;
}

static int compare_hotspots(const void *left, const void *right)
{
    const Hotspot *a = left;
    const Hotspot *b = right;
    int by_code = COMPARE(a->body, b->body) ?: COMPARE(a->offset, b->offset);
    return by_code ?: COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

void annotation_finish(Annotation *annotation)
{
    VEC_SORT(&annotation->lines.list, compare_hotspots);
    VEC_SORT(&annotation->offsets.list, compare_hotspots);
}
