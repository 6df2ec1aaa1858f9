#include "symbolizer/runtimes/runtimes.h"

/* CPython */
#include "symbolizer/runtimes/python/python.h"

/* HotSpot */
#include "symbolizer/runtimes/java/java.h"

/* node */
#include "symbolizer/runtimes/node/node.h"

/* PHP */
#include "symbolizer/runtimes/php/php.h"

static const Runtime *const runtimes[LANGUAGE_COUNT] = {
    [LANGUAGE_NONE] = NULL,

    [LANGUAGE_PYTHON] = &python_runtime,

    [LANGUAGE_JAVA] = &java_runtime,

    [LANGUAGE_NODE] = &node_runtime,

    [LANGUAGE_PHP] = &php_runtime,
};

const Runtime *runtimes_recognize(const ElfFile *file)
{
    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (runtimes[i] && runtimes[i]->recognizes(file))
            return runtimes[i];
    return NULL;
}
