#include "history/encoding/format.h"

int format_read_version(Cursor *columns)
{
    const char *magic = cursor_take(columns, strlen(BLOB_MAGIC));
    int version = (int)cursor_number(columns, INT32_MAX);
    return version > 0 && memcmp(magic, BLOB_MAGIC, strlen(BLOB_MAGIC)) == 0 ? version : -EBADMSG;
}
