/* The name, file and lines of a Method. */
#pragma once

#include "symbolizer/runtimes/java/vm-structs.h"
#include "symbolizer/runtimes/names.h"

#define BCI_UNKNOWN UINT32_MAX /* as the index of a bytecode */

typedef struct Method {
    uint64_t klass;
    AddressRange bytecodes;
    AddressRange line_table; /* other tables follow it */
    Buffer name;             /* com.shop.Cart.total */
    Buffer file;             /* com/shop/Cart.java, or empty */
    size_t class_name_bytes; /* at the start of `name` */
} Method;

/* -ENOENT if the memory does not hold a method of a loaded class. `out` needs deinit either way. */
int method_read(const Vm *vm, uint64_t runtime_address, Method *out);
void method_deinit(Method *method);

/* The result points into `method`. */
ScriptFunction method_function(const Vm *vm, const Method *method, uint32_t bci);
