/* The languages whose runtimes are read for the names of their functions. */
#pragma once

/* Files store these numbers, so a new language goes last. */
/* The module of HotSpot's stubs: machine code that it makes for its own needs. */
#define MODULE_HOTSPOT "[hotspot]"

typedef enum Language {
    LANGUAGE_NONE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_NODE,
    LANGUAGE_PHP,
    LANGUAGE_COUNT,
} Language;

/* As `Runtimes=`, the XML and JSON spell it: "python". It is "" for LANGUAGE_NONE. */
static inline const char *language_name(Language language)
{
    static const char *const names[LANGUAGE_COUNT] = {"", "python", "java", "node", "php"};
    return names[language];
}

/* The module that holds the language's functions: "[python]". */
static inline const char *language_module(Language language)
{
    static const char *const modules[LANGUAGE_COUNT] = {"", "[python]", "[java]", "[node]",
                                                        "[php]"};
    return modules[language];
}
