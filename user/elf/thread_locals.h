/* Where a 64-bit file's thread-local variables lie. include/thread_local.h reads them. */
#pragma once

#include "elf/elf_file.h"
#include "thread_local_abi.h"

/* All give THREAD_LOCAL_NONE if the file does not tell. */

/* Of a variable in .dynsym or .symtab. */
struct thread_local_route thread_locals_find(struct elf_file *elf, const char *name);

struct thread_local_block thread_locals_all(struct elf_file *elf);
