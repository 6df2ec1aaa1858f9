#include "symbolizer/runtimes/runtimes.h"

#include "symbolizer/runtimes/java/java.h"
#include "symbolizer/runtimes/node/node.h"
#include "symbolizer/runtimes/php/php.h"
#include "symbolizer/runtimes/python/python.h"

static const Runtime *const runtimes[LANGUAGE_COUNT] = {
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
