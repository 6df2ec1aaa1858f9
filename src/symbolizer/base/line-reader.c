#include "symbolizer/base/line-reader.h"

#include <string.h>

int lines_visit(int fd, uint64_t max_bytes, LineVisitor *visit, void *context, uint64_t *out_bytes)
{
    char block[LINE_MAX_BYTES];
    uint64_t block_offset = 0, whole_bytes = 0;
    for (size_t size = 0; block_offset < max_bytes;) {
        size_t n =
            (size_t)TRY(SYS(TEMP_FAILURE_RETRY(read(fd, block + size, sizeof(block) - size))));
        if (n == 0)
            break;
        size += n;
        size_t used = 0;
        for (char *end; (end = memchr(block + used, '\n', size - used));) {
            *end = '\0';
            if (block_offset + used == whole_bytes) /* else its start was skipped */
                TRY(visit(context, block + used, whole_bytes));
            used = (size_t)(end + 1 - block);
            whole_bytes = block_offset + used;
        }
        if (used == 0 && size == sizeof(block))
            used = size;
        memmove(block, block + used, size - used);
        size -= used;
        block_offset += used;
    }
    if (out_bytes)
        *out_bytes = whole_bytes;
    return 0;
}

bool line_take_hex(char **line, uint64_t *out)
{
    char *start = *line + ((*line)[0] == '0' && ((*line)[1] | 0x20) == 'x' ? 2 : 0), *at = start;
    uint64_t number = 0;
    for (;; at++) {
        unsigned digit = (unsigned)(*at - '0'), letter = (unsigned)((*at | 0x20) - 'a');
        if (digit > 9 && letter > 5)
            break;
        if (number >> 60)
            return false;
        number = number << 4 | (digit <= 9 ? digit : 10 + letter);
    }
    if (at == start || (*at != '\0' && *at != ' ' && *at != '\t'))
        return false;
    while (*at == ' ' || *at == '\t')
        at++;
    *line = at;
    *out = number;
    return true;
}
