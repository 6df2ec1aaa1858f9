#include "cli/verbs/push/secrets.h"

#define MASK "***"

enum { SECRET_MIN_BYTES = 4, PART_MIN_BYTES = 8 };

int secrets_add_header(TextList *secrets, const char *line)
{
    const char *value = line + strcspn(line, ":");
    value += strspn(value, ": ");
    return text_list_add(secrets, text_after(value, "Bearer ") ?: text_after(value, "Basic ") ?: value);
}

int secrets_add_query(TextList *secrets, const char *query)
{
    AUTO_FREE char *copy = TRY_ALLOC(strdup(query));
    for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
        const char *equals = strchr(pair, '=');
        TRY(text_list_add(secrets, equals ? equals + 1 : pair));
    }
    return 0;
}

/* Without the padding. It reads the NUL after the text as the last digit's low bits. */
static void append_base64(Buffer *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t bit = 0, end = 8 * strlen(text); bit < end; bit += 6) {
        unsigned pair = (unsigned)bytes[bit / 8] << 8 | bytes[bit / 8 + 1];
        buffer_append_byte(out, digits[pair >> (10 - bit % 8) & 63]);
    }
}

int secrets_add_login(TextList *secrets, const char *user, const char *password)
{
    CLEANUP(buffer_deinit) Buffer login = {0};
    CLEANUP(buffer_deinit) Buffer encoded = {0};
    buffer_printf(&login, "%s:%s", user, password);
    append_base64(&encoded, buffer_text(&login));
    TRY(buffer_status(&login) ?: buffer_status(&encoded));
    TRY(text_list_add(secrets, password));
    return text_list_add(secrets, buffer_text(&encoded));
}

static void mark_secret(const char *secret, const char *text, bool *is_secret)
{
    size_t size = strlen(secret), part = MIN(size, (size_t)PART_MIN_BYTES);
    for (size_t i = 0, end = strlen(text); size >= SECRET_MIN_BYTES && i + part <= end; i++)
        if (memmem(secret, size, text + i, part))
            memset(is_secret + i, true, part);
}

/* Each stretch is longer than the mask, so the text only shrinks. */
void secrets_mask(const TextList *secrets, Error *sentence)
{
    char *text = sentence->text, *to = text;
    bool is_secret[sizeof(sentence->text)] = {0};
    VEC_FOREACH (secret, secrets)
        mark_secret(*secret, text, is_secret);
    for (size_t i = 0; text[i]; i++) {
        if (!is_secret[i])
            *to++ = text[i];
        else if (i == 0 || !is_secret[i - 1])
            to = mempcpy(to, MASK, strlen(MASK));
    }
    *to = '\0';
}
