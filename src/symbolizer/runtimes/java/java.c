#include "symbolizer/runtimes/java/java.h"

#include "common/base/hash.h"
#include "common/runtime/bytecode-address.h"
#include "symbolizer/cfi/known-code.h"
#include "symbolizer/runtimes/java/frames.h"
#include "symbolizer/runtimes/java/methods.h"
#include "symbolizer/runtimes/java/reuse.h"
#include "symbolizer/runtimes/java/scopes.h"

#define METHOD_CACHE_MAX_BYTES (4 * MIB) /* javac fills a quarter; then it starts anew */

/* An address is asked about again every two seconds, and following its code may take milliseconds.
 */
enum { KNOWN_RULES = 512 };

typedef struct KnownRule {
    uint64_t digest; /* of the question; 0 for none */
    UnwindRule rule;
} KnownRule;

typedef struct Reader {
    VmStructs structs;
    unsigned version;
    const UnwindAbi *abi;
    MethodEntries entries;
    MethodCache methods;
    Reuse reuse;
    KnownRule rules[KNOWN_RULES];
} Reader;

static int reader_new(void **out, const ElfFile *file, const RuntimeProcess *process,
                      WalkPlan *out_plan, Error *error)
{
    AUTO_FREE Reader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    reader->abi = file->header.e_machine == EM_AARCH64 ? &unwind_abi_arm64 : &unwind_abi_x86_64;
    reader->version = (unsigned)TRY(vm_structs_read(&reader->structs, file, process, error));
    *out = TAKE(reader);
    *out_plan = (WalkPlan){.kind = WALK_KIND_NONE};
    return 0;
}

static void reader_free(void *context)
{
    Reader *reader = context;
    VEC_DEINIT(&reader->entries.codelets);
    method_cache_deinit(&reader->methods);
    reuse_deinit(&reader->reuse);
    free(reader);
}

static size_t reader_bytes(const void *context)
{
    const Reader *reader = context;
    return sizeof(*reader) + reader->methods.bytes + VEC_BYTES(&reader->entries.codelets) +
           VEC_BYTES(&reader->reuse.occupants);
}

/* Each question begins with a check of whether what is remembered still holds. */
static Vm check_vm(Reader *reader, const RuntimeProcess *process)
{
    Vm vm = {process->memory, &reader->structs, reader->version};
    if (reuse_check(&reader->reuse, &vm, monotonic_ns()) || reader->methods.is_outdated ||
        reader->methods.bytes > METHOD_CACHE_MAX_BYTES)
        method_cache_deinit(&reader->methods);
    return vm;
}

/* The way to an nmethod's header takes several copies, but it is likely where it was. */
static void expect_nmethod(const Reader *reader, RuntimeMemory *memory, uint64_t runtime_address)
{
    const Occupant *known = reuse_find(&reader->reuse, runtime_address);
    if (known)
        runtime_memory_expect(memory, known->range.start);
}

static int name_interpreted(Reader *reader, const Vm *vm, uint64_t address, const JitTime *time,
                            RuntimeCatalog *names)
{
    Method method;
    TRY(method_read(&reader->methods, vm, bytecode_address_method(address), &method));
    Occupant class = {.range = {method.klass, method.klass + 1},
                      .identity = hash_bytes(method.class_name, strlen(method.class_name))};
    if (!reuse_confirm(&reader->reuse, class, time->from_ns, monotonic_ns()))
        return -ENOENT;

    uint32_t bci = bytecode_address_index(address, method.bytecodes.start);
    bool is_inside = bci < method.bytecodes.end - method.bytecodes.start;
    ScriptFunction function = method_function(vm, &method, is_inside ? bci : BCI_UNKNOWN);
    return runtime_add_location(names, &function, 1);
}

static Occupant occupant_of(const Blob *nmethod)
{
    return (Occupant){.range = {nmethod->address, nmethod->code.end},
                      .identity = nmethod->compile_id,
                      .compile_id = nmethod->compile_id};
}

/*
 * An nmethod's tables never change, and it keeps the methods that they name alive. So while it is
 * in its place, any copy of those that was made since it was first seen there will do.
 */
static void begin_reading_tables(const Reader *reader, const Vm *vm, const Blob *nmethod)
{
    const Occupant *known = reuse_find(&reader->reuse, nmethod->address);
    if (known && known->compile_id == nmethod->compile_id)
        runtime_memory_set_constant_since(vm->memory, known->first_seen_ns);
}

static void end_reading_tables(const Vm *vm)
{
    runtime_memory_set_constant_since(vm->memory, 0);
}

/* One scope's method does not lead to the next, so a trial finds what each of them lacks. */
static int name_scopes(Reader *reader, const Vm *vm, const Blob *nmethod, uint64_t address,
                       RuntimeCatalog *names)
{
    Scope scopes[SCOPES_MAX];
    ScriptFunction functions[SCOPES_MAX];
    size_t count = scopes_find(vm, nmethod, address, scopes);
    bool is_trial = runtime_memory_is_in_trial(vm->memory);
    for (size_t i = 0; i < count; i++) {
        Method method;
        runtime_memory_resume_trial(vm->memory);
        int r = method_read(&reader->methods, vm, scopes[i].method, &method);
        if (r == 0)
            functions[i] = method_function(vm, &method, scopes[i].bci);
        else if (!is_trial)
            return r;
    }
    return is_trial ? -ENOENT : runtime_add_location(names, functions, count);
}

static int name_compiled(Reader *reader, const Vm *vm, const Blob *nmethod, uint64_t address,
                         const JitTime *time, RuntimeCatalog *names)
{
    if (!reuse_confirm(&reader->reuse, occupant_of(nmethod), time->from_ns, monotonic_ns()))
        return -ENOENT;
    begin_reading_tables(reader, vm, nmethod);
    int r = name_scopes(reader, vm, nmethod, address, names);
    end_reading_tables(vm);
    return r;
}

/* Stubs are the runtime's own functions, as those of its library are. */
static int name_stub(const Blob *blob, Catalog *catalog)
{
    RuntimeCatalog stubs = {catalog, TRY(catalog_add_module(catalog, MODULE_HOTSPOT, NULL))};
    catalog_mark_runtime(catalog, stubs.module, LANGUAGE_JAVA);
    return runtime_add_location(&stubs, &(ScriptFunction){.name = blob->name.text}, 1);
}

static int name_code(void *reader, const RuntimeProcess *process, uint64_t runtime_address,
                     const JitTime *time, RuntimeCatalog *names)
{
    expect_nmethod(reader, process->memory, runtime_address);
    Vm vm = check_vm(reader, process);
    if (is_bytecode_address(runtime_address))
        return name_interpreted(reader, &vm, runtime_address, time, names);
    Blob blob;
    TRY(code_cache_find(&vm, runtime_address, &blob));
    return blob_is_nmethod(&blob) ? name_compiled(reader, &vm, &blob, runtime_address, time, names)
                                  : name_stub(&blob, names->catalog);
}

typedef struct CodeBlock {
    RuntimeMemory *memory;
    uint8_t bytes[CODE_BLOCK_BYTES];
} CodeBlock;

/* A trial that has lacked a block gets no more, which ends its search through the code. */
static const uint8_t *read_block(void *context, uint64_t address)
{
    CodeBlock *block = context;
    bool is_read = runtime_memory_failure(block->memory) != -EAGAIN &&
                   runtime_memory_read(block->memory, address, block->bytes, CODE_BLOCK_BYTES) == 0;
    return is_read ? block->bytes : NULL;
}

/*
 * A method that is deoptimized has its return address replaced by that of a handler. One that is
 * stopped at a safepoint has the address of its poll for one, which has a PcDesc.
 */
static bool ends_call(const RuleQuery *query, const UnwindAbi *abi)
{
    const Blob *blob = query->blob;
    return query->is_described ||
           (blob->kind == BLOB_METHOD && query->address + 1 >= blob->handlers) ||
           known_code_ends_call(query->code, abi, query->address);
}

static UnwindRule make_rule(const UnwindAbi *abi, const RuleQuery *query)
{
    UnwindRule rule;
    bool is_known = abi == &unwind_abi_arm64 ? frames_find_arm64_rule(query, &rule)
                                             : frames_find_x86_64_rule(query, &rule);
    return is_known ? rule : (UnwindRule){.kind = UNWIND_LIKELY_FRAME_POINTER};
}

/* It differs for another blob in the same place, and for code that has been patched. */
static uint64_t digest_of(const RuleQuery *query)
{
    const Blob *blob = query->blob;
    uint8_t bytes[16];
    size_t size = code_read(query->code, query->address, bytes, sizeof(bytes));
    const uint64_t facts[] = {
        query->address,
        query->in_call,
        query->method_entry.start,
        hash_bytes(bytes, size),
        blob->address,
        blob->code.end,
        blob->kind,
        blob->compile_id,
    };
    return hash_bytes(facts, sizeof(facts)) ?: 1;
}

static UnwindRule recall_rule(Reader *reader, const Vm *vm, const RuleQuery *query)
{
    uint64_t digest = digest_of(query);
    KnownRule *known = &reader->rules[digest % KNOWN_RULES];
    if (known->digest == digest)
        return known->rule;
    UnwindRule rule = make_rule(reader->abi, query);
    if (runtime_memory_failure(vm->memory) == 0)
        *known = (KnownRule){digest, rule};
    return rule;
}

static int find_rule(void *context, const RuntimeProcess *process, uint64_t runtime_address,
                     bool in_call, const JitTime *time, UnwindRule *out)
{
    Reader *reader = context;
    expect_nmethod(reader, process->memory, runtime_address);
    if (!in_call)
        runtime_memory_expect(process->memory, runtime_address);
    Vm vm = check_vm(reader, process);
    Blob blob;
    int r = code_cache_find(&vm, runtime_address, &blob);
    /* A stack holds pointers to blobs' headers and data, which are guessed to be callers. */
    if (r == -ENOEXEC && in_call && runtime_memory_failure(vm.memory) == 0) {
        *out = (UnwindRule){.kind = UNWIND_NONE,
                            .flags = UNWIND_FROM_CODE | unwind_call_flags(true, false)};
        return 0;
    }
    TRY(r);
    if (blob.kind == BLOB_INTERPRETER && reader->entries.codelets.count == 0) {
        /* They lie in a row, for which copies that read ahead are better than trials. */
        if (runtime_memory_is_in_trial(vm.memory))
            return -EBUSY;
        method_entries_read(&reader->entries, &vm);
    }
    /* A rule is asked for before a name, so this is the earliest sight of the code. */
    if (blob_is_nmethod(&blob))
        reuse_confirm(&reader->reuse, occupant_of(&blob), time->from_ns, monotonic_ns());

    CodeBlock block;
    block.memory = process->memory;
    Code code = {.read_block = read_block, .context = &block};
    RuleQuery query = {
        .address = runtime_address, .in_call = in_call, .blob = &blob, .code = &code};
    if (in_call && blob.kind == BLOB_METHOD) {
        begin_reading_tables(reader, &vm, &blob);
        query.is_described = scopes_end_at(&vm, &blob, runtime_address + 1);
        end_reading_tables(&vm);
    }
    if (blob.kind == BLOB_INTERPRETER)
        query.method_entry = method_entries_find(&reader->entries, runtime_address);
    query.in_call = in_call && ends_call(&query, reader->abi);
    TRY(runtime_memory_failure(vm.memory));

    *out = query.is_described ? make_rule(reader->abi, &query) : recall_rule(reader, &vm, &query);
    /* The code may have been replaced since the sample, so the caller must prove to be in a call.
     */
    out->flags = UNWIND_FROM_CODE | unwind_call_flags(in_call, query.in_call);
    return 0;
}

const Runtime java_runtime = {
    .language = LANGUAGE_JAVA,
    .recognizes = vm_structs_are_in,
    .reader_new = reader_new,
    .reader_free = reader_free,
    .reader_bytes = reader_bytes,
    .name_code = name_code,
    .find_rule = find_rule,
};
