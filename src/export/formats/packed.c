#include "export/formats/packed.h"

#include <string.h>

int packed_append(Buffer *out, const ProtobufCMessage *message)
{
    uint8_t *bytes = TRY_ALLOC(buffer_extend(out, protobuf_c_message_get_packed_size(message)));
    protobuf_c_message_pack(message, bytes);
    return 0;
}

void packed_list_deinit(PackedList *list)
{
    VEC_FOREACH (item, list)
        free(item->data);
    VEC_DEINIT(list);
}

int packed_list_add(PackedList *list, const ProtobufCMessage *message)
{
    TRY(VEC_RESERVE(list, 1));
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = TRY_ALLOC(malloc(MAX(size, 1)));
    protobuf_c_message_pack(message, bytes);
    list->items[list->count] = (ProtobufCBinaryData){size, bytes};
    return (int)list->count++;
}

void packed_table_deinit(PackedTable *table)
{
    packed_list_deinit(&table->list);
    index_deinit(&table->index);
}

int packed_table_add(PackedTable *table, const ProtobufCMessage *message)
{
    int position = TRY(packed_list_add(&table->list, message));
    const ProtobufCBinaryData *items = table->list.items, *added = &items[position];
    uint64_t hash = hash_bytes(added->data, added->len);
    INDEX_FOREACH (i, &table->index, hash)
        if (items[i].len == added->len && memcmp(items[i].data, added->data, added->len) == 0) {
            free(added->data);
            table->list.count--;
            return (int)i;
        }
    TRY(index_add(&table->index, hash, position));
    return position;
}
