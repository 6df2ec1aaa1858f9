/* Protocol buffers as their bytes. The add functions return a position or -ENOMEM. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/buffer.h"
#include "common/base/index.h"
#include "common/base/vec.h"

/* Messages that follow one another read as one, with their lists joined. Returns 0 or -ENOMEM. */
int packed_append(Buffer *out, const ProtobufCMessage *message);

/* Packed messages, which it owns. All zeros is an empty list. */
typedef VEC(ProtobufCBinaryData) PackedList;

void packed_list_deinit(PackedList *list);
int packed_list_add(PackedList *list, const ProtobufCMessage *message);

/* Each distinct message once. All zeros is an empty table. */
typedef struct PackedTable {
    PackedList list;
    Index index;
} PackedTable;

void packed_table_deinit(PackedTable *table);
int packed_table_add(PackedTable *table, const ProtobufCMessage *message);
