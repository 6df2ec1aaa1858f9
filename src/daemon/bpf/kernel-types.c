#include "daemon/bpf/kernel-types.h"

#include <string.h>

#include "common/base/hash.h"
#include "common/base/map.h"

typedef struct Selection {
    const struct btf *kernel;
    struct btf *out;
    Map names;    /* a set of their hashes */
    int *new_ids; /* by the kernel's id; 0 until it is copied */
} Selection;

static void selection_deinit(Selection *selection)
{
    map_deinit(&selection->names);
    free(selection->new_ids);
}

/* 0 for a type that libbpf does not search for. It ignores a name from three underscores on. */
static uint64_t name_hash(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);
    if (type->name_off == 0 || !(btf_is_composite(type) || btf_is_any_enum(type)))
        return 0;
    const char *name = btf__name_by_offset(btf, type->name_off), *flavor = strstr(name, "___");
    return hash_bytes(name, flavor ? (size_t)(flavor - name) : strlen(name)) | 1;
}

/* The copy functions return the new id. */
static int copy_type(Selection *selection, uint32_t id);

/* A struct's fields must be added straight after it, so their types are copied first. */
static int copy_composite(Selection *selection, const struct btf_type *type)
{
    const struct btf_member *members = btf_members(type);
    for (uint32_t i = 0; i < btf_vlen(type); i++)
        TRY(copy_type(selection, members[i].type));

    const char *name = btf__name_by_offset(selection->kernel, type->name_off);
    int new_id = TRY(btf_is_union(type) ? btf__add_union(selection->out, name, type->size)
                                        : btf__add_struct(selection->out, name, type->size));
    for (uint32_t i = 0; i < btf_vlen(type); i++)
        TRY(btf__add_field(selection->out,
                           btf__name_by_offset(selection->kernel, members[i].name_off),
                           copy_type(selection, members[i].type), btf_member_bit_offset(type, i),
                           btf_member_bitfield_size(type, i)));
    return new_id;
}

static int copy_array(Selection *selection, const struct btf_array *array)
{
    int index_id = TRY(copy_type(selection, array->index_type));
    int element_id = TRY(copy_type(selection, array->type));
    return btf__add_array(selection->out, index_id, element_id, array->nelems);
}

static int copy_type(Selection *selection, uint32_t id)
{
    id = (uint32_t)TRY(btf__resolve_type(selection->kernel, id));
    const struct btf_type *type = btf__type_by_id(selection->kernel, id);
    int *new_id = &selection->new_ids[id];
    if (*new_id != 0)
        return *new_id;
    if (btf_is_composite(type))
        *new_id = copy_composite(selection, type);
    else if (btf_is_array(type))
        *new_id = copy_array(selection, btf_array(type));
    else if (btf_is_ptr(type))
        *new_id = btf__add_ptr(selection->out, 0);
    else
        *new_id = btf__add_type(selection->out, selection->kernel, type);
    return *new_id;
}

static int add_names(Selection *selection, const struct btf *wanted)
{
    for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
        uint64_t hash = name_hash(wanted, id);
        if (hash != 0)
            TRY(map_put(&selection->names, hash, selection));
    }
    return 0;
}

int kernel_types_select(const struct btf *kernel, const struct btf *wanted, struct btf *out)
{
    CLEANUP(selection_deinit) Selection selection = {.kernel = kernel, .out = out};
    uint32_t type_count = btf__type_cnt(kernel);
    selection.new_ids = TRY_ALLOC(calloc(type_count, sizeof(int)));
    TRY(add_names(&selection, wanted));
    for (uint32_t id = 1; id < type_count; id++) {
        uint64_t hash = name_hash(kernel, id);
        if (hash != 0 && map_get(&selection.names, hash))
            TRY(copy_type(&selection, id));
    }
    return 0;
}
