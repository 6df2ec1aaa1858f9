/* The name, file and lines of a Method. */
#pragma once

#include "common/base/map.h"
#include "symbolizer/runtimes/java/vm-structs.h"
#include "symbolizer/runtimes/names.h"

#define BCI_UNKNOWN UINT32_MAX /* as the index of a bytecode */

/*
 * The names that have been read, as each takes several copies of memory. They hold until a class
 * is unloaded. All zeros is an empty cache.
 */
typedef struct MethodCache {
    Map classes; /* by the address of their constant pool */
    Map methods; /* by that of their ConstMethod */
    size_t bytes;
    bool is_outdated; /* a method has been replaced, as by an agent */
} MethodCache;

/* Leaves it empty. */
void method_cache_deinit(MethodCache *cache);

/* Its texts last as long as the cache. */
typedef struct Method {
    uint64_t klass;
    const char *class_name; /* com.shop.Cart */
    const char *name;       /* com.shop.Cart.total */
    const char *file;       /* com/shop/Cart.java, or NULL */
    AddressRange bytecodes;
    AddressRange line_table; /* other tables follow it */
} Method;

/* -ENOENT if the memory does not hold a method of a loaded class. */
int method_read(MethodCache *cache, const Vm *vm, uint64_t runtime_address, Method *out);

ScriptFunction method_function(const Vm *vm, const Method *method, uint32_t bci);
