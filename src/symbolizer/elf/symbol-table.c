#include "symbolizer/elf/symbol-table.h"

#include "common/base/text.h"

enum { NESTING_MAX = 32 }; /* how many inner entry points may hide the function around them */
enum { ALIASES_MAX = 64 }; /* the linker may fold thousands of functions into one */

typedef struct Reader {
    const ElfFile *file;
    Elf_Data *symbols;
    size_t names_section;
} Reader;

static Reader reader_of(const SymbolTable *table, const ElfFile *file)
{
    Elf_Scn *section =
        table->symbols_section ? elf_getscn(file->elf, table->symbols_section) : NULL;
    return (Reader){file, elf_getdata(section, NULL), table->names_section};
}

static const char *name_of(const Reader *reader, const GElf_Sym *symbol)
{
    const char *name = elf_strptr(reader->file->elf, reader->names_section, symbol->st_name);
    return name ? name : "";
}

static bool code_section_of(const Reader *reader, const GElf_Sym *symbol, GElf_Shdr *out)
{
    return symbol->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(reader->file->elf, symbol->st_shndx), out) &&
           (out->sh_flags & SHF_EXECINSTR) && symbol->st_value - out->sh_addr < out->sh_size;
}

/* Assembly often leaves the type out. `$x` and `.L1` are labels, not functions. */
static bool is_function(const Reader *reader, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name == 0 || symbol->st_size > UINT32_MAX)
        return false;
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size > 0)
        return true;
    GElf_Shdr section;
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           code_section_of(reader, symbol, &section) && !strchr("$.", name_of(reader, symbol)[0]);
}

/* Drops the labels that lie inside a function whose size is known. */
static void drop_inner_labels(Spans *functions)
{
    size_t kept = 0, ahead = 0;
    uint64_t covered = 0;
    VEC_FOREACH (span, functions) {
        for (; ahead < functions->count && functions->items[ahead].start <= span->start; ahead++)
            if (functions->items[ahead].size > 0)
                covered = MAX(covered, span_end(&functions->items[ahead]));
        if (span->size > 0 || span->start >= covered)
            functions->items[kept++] = *span;
    }
    functions->count = kept;
}

int symbol_table_read(SymbolTable *table, const ElfFile *file)
{
    if (table->is_read)
        return 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !table->is_complete)) {
            table->is_complete = header.sh_type == SHT_SYMTAB;
            table->symbols_section = elf_ndxscn(section);
            table->names_section = header.sh_link;
        }

    Reader reader = reader_of(table, file);
    table->is_damaged = table->symbols_section && !reader.symbols;
    AUTO_VEC Spans functions = {0};
    TRY(VEC_RESERVE(&functions, reader.symbols ? reader.symbols->d_size / sizeof(Elf64_Sym) : 0));
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(reader.symbols, i, &symbol); i++) {
        if (!elf_strptr(file->elf, table->names_section, symbol.st_name))
            table->is_damaged = true;
        if (is_function(&reader, &symbol))
            TRY(VEC_PUSH(&functions, (Span){symbol.st_value, (uint32_t)symbol.st_size, i}));
    }
    TRY(spans_sort(&functions));
    drop_inner_labels(&functions);
    table->functions = TAKE(functions);
    table->is_read = true;
    return 0;
}

void symbol_table_deinit(SymbolTable *table)
{
    VEC_DEINIT(&table->functions);
    *table = (SymbolTable){0};
}

/* Lower is better: exported, then current, then without underscores, then strong, then short. */
static uint64_t name_penalty(const GElf_Sym *symbol, const char *name)
{
    size_t length = strcspn(name, "@");
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    uint64_t is_outdated = name[length] == '@' && name[length + 1] != '@';
    uint64_t underscores = MIN(strspn(name, "_"), 3U);
    uint64_t is_weak = GELF_ST_BIND(symbol->st_info) == STB_WEAK;
    return is_local << 36 | is_outdated << 35 | underscores << 33 | is_weak << 32 |
           (uint32_t)length;
}

/* Chooses among the aliases of the span at `last`, which is the last of them. */
static const char *choose_name(const Reader *reader, const Spans *functions, size_t last)
{
    const char *best = "";
    uint64_t best_penalty = UINT64_MAX;
    const Span *chosen = &functions->items[last];
    for (size_t back = 0; back <= MIN(last, (size_t)ALIASES_MAX); back++) {
        const Span *alias = chosen - back;
        GElf_Sym symbol;
        if (alias->start != chosen->start)
            break;
        if (alias->size != chosen->size ||
            !gelf_getsym(reader->symbols, (int)alias->value, &symbol))
            continue;
        const char *name = name_of(reader, &symbol);
        uint64_t penalty = name_penalty(&symbol, name);
        if (penalty < best_penalty || (penalty == best_penalty && strcmp(name, best) < 0)) {
            best = name;
            best_penalty = penalty;
        }
    }
    return best;
}

/* A function without a size extends to the next one, or to the end of its section. */
static uint64_t guess_size(const Reader *reader, const Spans *functions, size_t position)
{
    const Span *span = &functions->items[position];
    GElf_Sym symbol;
    GElf_Shdr section;
    if (!gelf_getsym(reader->symbols, (int)span->value, &symbol) ||
        !code_section_of(reader, &symbol, &section))
        return 0;
    uint64_t size = section.sh_addr + section.sh_size - span->start;
    return position + 1 < functions->count ? MIN(size, span[1].start - span->start) : size;
}

bool symbol_table_find(const SymbolTable *table, const ElfFile *file, uint64_t elf_address,
                       ElfFunction *out)
{
    Reader reader = reader_of(table, file);
    size_t rank = spans_rank(&table->functions, elf_address);
    for (size_t back = 1; back <= MIN(rank, (size_t)NESTING_MAX); back++) {
        const Span *span = &table->functions.items[rank - back];
        uint64_t size = span->size > 0 || back > 1
                            ? span->size
                            : guess_size(&reader, &table->functions, rank - 1);
        if (elf_address - span->start < size) {
            *out = (ElfFunction){span->start, size, span->size == 0,
                                 choose_name(&reader, &table->functions, rank - back)};
            return true;
        }
    }
    return false;
}

uint64_t symbol_table_value_of(const SymbolTable *table, const ElfFile *file, const char *name)
{
    Reader reader = reader_of(table, file);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(reader.symbols, i, &symbol); i++)
        if (text_equal(name_of(&reader, &symbol), name))
            return symbol.st_value;
    return 0;
}
