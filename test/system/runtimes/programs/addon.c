/* An addon for node. It declares what it uses of Node-API, whose headers may not be installed. */
#include <stddef.h>

typedef void *Callback(void *env, void *info);

int napi_create_function(void *env, const char *name, size_t length, Callback *callback, void *data,
                         void **out);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **receiver,
                     void **data);
int napi_call_function(void *env, void *receiver, void *function, size_t count, void **arguments,
                       void **out);
void *napi_register_module_v1(void *env, void *exports);

static void *calls_back(void *env, void *info)
{
    size_t count = 1;
    void *function, *receiver, *result = NULL;
    napi_get_cb_info(env, info, &count, &function, &receiver, NULL);
    napi_call_function(env, receiver, function, 0, NULL, &result);
    return result;
}

/* It uses the frame pointer's register for something else, as optimized libraries do. */
static void *spins(void *env, void *info)
{
    (void)env, (void)info;
    for (volatile int turn = 0; turn < 2000000; turn++) {
#ifdef __x86_64__
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
    }
    return NULL;
}

static void add(void *env, void *exports, const char *name, Callback *callback)
{
    void *function;
    napi_create_function(env, name, (size_t)-1, callback, NULL, &function);
    napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
    add(env, exports, "callsBack", calls_back);
    add(env, exports, "spins", spins);
    return exports;
}
