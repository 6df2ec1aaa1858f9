#include "common/protocol/words.h"

#include <string.h>

static const char separators[] = " \t\r";

void words_deinit(Words *words)
{
    VEC_DEINIT(words);
}

static bool is_control(unsigned char byte)
{
    return byte < ' ' || byte == 0x7f;
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if (digit >= 'a' && digit <= 'f')
        return digit - 'a' + 10;
    if (digit >= 'A' && digit <= 'F')
        return digit - 'A' + 10;
    return -EINVAL;
}

static int decode_word(char *word)
{
    char *to = word;
    for (const char *from = word; *from; from++) {
        int byte = (unsigned char)*from;
        if (is_control(byte))
            return -EINVAL;
        if (byte == '%') {
            byte = TRY(hex_value(*++from)) << 4;
            byte |= TRY(hex_value(*++from));
        }
        if (byte == 0)
            return -EINVAL;
        *to++ = (char)byte;
    }
    *to = '\0';
    return 0;
}

int words_split(char *line, Words *out)
{
    out->count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        TRY(decode_word(word));
        TRY(VEC_PUSH(out, word));
    }
    return 0;
}

const char *words_value(const Words *words, const char *key)
{
    size_t length = strlen(key);
    VEC_FOREACH (word, words)
        if (strncmp(*word, key, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return NULL;
}

const char *words_text(const Words *words, const char *key)
{
    const char *value = words_value(words, key);
    return value ? value : "";
}

int words_number(const Words *words, const char *key, uint64_t *out)
{
    const char *digit = words_value(words, key);
    if (!digit)
        return -ENOENT;
    uint64_t number = 0;
    do {
        if (*digit < '0' || *digit > '9' || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *digit - '0', &number))
            return -EINVAL;
    } while (*++digit);
    *out = number;
    return 0;
}

uint64_t words_number_or_zero(const Words *words, const char *key)
{
    uint64_t number;
    return words_number(words, key, &number) < 0 ? 0 : number;
}

void words_append(Buffer *line, const char *format, ...)
{
    CLEANUP(buffer_deinit) Buffer word = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&word, format, arguments);
    va_end(arguments);
    line->failed |= word.failed;

    if (line->size > 0)
        buffer_append_byte(line, ' ');
    for (size_t i = 0; i < word.size; i++) {
        unsigned char byte = (unsigned char)word.data[i];
        if (byte == ' ' || byte == '%' || is_control(byte))
            buffer_printf(line, "%%%02X", byte);
        else
            buffer_append_byte(line, byte);
    }
}
