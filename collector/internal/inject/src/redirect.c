// Interposes on a function of a library that is loaded already. LD_PRELOAD would do the same, but it
// reaches every child process, stops programs built with AddressSanitizer, and misses dlsym.
#include "tracer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

struct change {
    const char *name;
    ElfW(Addr) function, replacement;
    int memory;
    // If this is set, only that object is changed, whether or not it has bound the name yet.
    const struct link_map *only;
};

// Writing through /proc leaves the pages' protection alone, and fails harmlessly where it is not allowed.
static bool poke(const struct change *c, const void *address, ElfW(Addr) value) {
    return pwrite(c->memory, &value, sizeof value, (off_t)address) == sizeof value;
}

// glibc makes the addresses in a dynamic section absolute, where it can write there.
static ElfW(Addr) dynamic_entry(const struct dl_phdr_info *object, ElfW(Sxword) tag, bool address) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_ptr + (address && entry->d_un.d_ptr < object->dlpi_addr ? object->dlpi_addr : 0);
    }
    return 0;
}

// Rewrites the references that an object has bound already.
static int rebind(struct dl_phdr_info *object, size_t size, void *change) {
    (void)size;
    const struct change *c = change;
    if (c->only && (c->only->l_addr != object->dlpi_addr || strcmp(c->only->l_name, object->dlpi_name) != 0)) return 0;
    const ElfW(Sym) *symbols = (void *)dynamic_entry(object, DT_SYMTAB, true);
    const char *names = (void *)dynamic_entry(object, DT_STRTAB, true);
    const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (int t = 0; symbols && names && t < 2; t++) {
        const ElfW(Rela) *entries = (void *)dynamic_entry(object, tables[t][0], true);
        // The relative entries come first, name no symbol, and can be millions.
        size_t first = t == 1 ? dynamic_entry(object, DT_RELACOUNT, false) : 0, n = dynamic_entry(object, tables[t][1], false) / sizeof *entries;
        for (size_t i = first; entries && i < n; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
            const ElfW(Addr) *slot = (void *)(object->dlpi_addr + entries[i].r_offset);
            if (symbol->st_shndx == SHN_UNDEF && strcmp(names + symbol->st_name, c->name) == 0 && (c->only || *slot == c->function)) poke(c, slot, c->replacement);
        }
    }
    return 0;
}

void redirect(const char *name, void *function, void *replacement) {
    struct change c = {name, (ElfW(Addr))function, (ElfW(Addr))replacement, open("/proc/self/mem", O_RDWR | O_CLOEXEC), NULL};
    if (c.memory < 0) return;
    // Whatever binds later, lazily or through dlsym, reads the library's own symbol table.
    Dl_info where;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1(function, &where, (void **)&symbol, RTLD_DL_SYMENT) && symbol && strcmp(where.dli_sname, name) == 0)
        poke(&c, &symbol->st_value, symbol->st_value + (c.replacement - c.function));
    dl_iterate_phdr(rebind, &c);
    close(c.memory);
}

void redirect_calls_from(void *caller, const char *name, void *replacement) {
    struct change c = {.name = name, .replacement = (ElfW(Addr))replacement};
    Dl_info where;
    if (!dladdr1(caller, &where, (void **)&c.only, RTLD_DL_LINKMAP) || (c.memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC)) < 0) return;
    dl_iterate_phdr(rebind, &c);
    close(c.memory);
}
