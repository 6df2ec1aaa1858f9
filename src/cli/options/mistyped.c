#include "cli/options/mistyped.h"

/* What other tools, or --by, call an option. */
static const struct {
    const char *typed, *option;
} synonyms[] = {
    {"from", "--since"},
    {"last", "--since"},
    {"start", "--since"},
    {"to", "--until"},
    {"end", "--until"},
    {"user", "--uid"},
    {"program", "--comm"},
    {"process", "--pid"},
    {"p", "--pid"},
    {"service", "--unit"},
    {"u", "--unit"},
    {"top", "--limit"},
    {"symbol", "--focus"},
    {"function", "--focus"},
    {"sort", "--by"},
    {"password", "--token-file"},
    {"api-key", "--token-file"},
    {"bearer-token", "--token-file"},
};

void mistyped_offer(const Nearest *nearest, Buffer *out)
{
    if (nearest->names.count == 0)
        return;
    buffer_append_text(out, "; did you mean ");
    nearest_describe(nearest, out);
    buffer_append_byte(out, '?');
}

static int consider_option(Nearest *nearest, const char *option)
{
    const char *typed = nearest->typed;
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (text_equal(synonyms[i].typed, typed))
            return text_equal(synonyms[i].option, option)
                       ? nearest_consider_as(nearest, option, typed, strlen(typed))
                       : 0;
    const char *name = option + strlen("--");
    bool is_letter = strlen(typed) <= 1; /* which is near every short name */
    return is_letter ? 0 : nearest_consider_as(nearest, option, name, strlen(name));
}

void mistyped_offer_option(const char *word, const char *help, Buffer *out)
{
    const char *name = word + strspn(word, "-");
    AUTO_FREE char *typed = strndup(name, strcspn(name, "="));
    CLEANUP(nearest_deinit) Nearest nearest = {.typed = typed};
    for (size_t size; typed && (help = strstr(help, "--")); help += size) {
        size = strspn(help, "-abcdefghijklmnopqrstuvwxyz");
        AUTO_FREE char *option = strndup(help, size);
        if (!option || (!text_equal(option, word) && consider_option(&nearest, option) < 0))
            return;
    }
    mistyped_offer(&nearest, out);
}
