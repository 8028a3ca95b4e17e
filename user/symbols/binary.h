/* Everything that the agent takes from one executable file, from all its sources together. */
#pragma once

#include "elf/code_layout.h"
#include "elf/debug_file.h"
#include "elf/go_module.h"
#include "elf/symbols.h"
#include "unwind/code_map.h"

struct binary {
	struct elf_file *elf;
	struct elf_file *debug; /* NULL if there is no separate debug file */
	struct go_module go;	/* empty if it is not Go's */
	struct symbols symbols;
	struct code_map code;
	struct code_range v8_builtins; /* empty if it does not hold V8 */
};

/* Takes both files. Without with_rules, binary_unwind_table() is of no use. */
struct binary *binary_new(struct elf_file *elf, struct elf_file *debug, bool with_rules);

/* Takes a debug file whose program is not at hand. The result has names and no rules. */
struct binary *binary_of_debug_file(struct elf_file *debug, struct code_layout layout);

void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free)

/* The caller frees each. See unwind_table.h and name_table.h. */
u32_vec binary_unwind_table(const struct binary *binary);
byte_vec binary_name_table(struct binary *binary, size_t max_plain_bytes);

/*
 * A blob with the details of symbolizer.h, or a negative errno: -ENODATA if there are none,
 * -EFBIG if they are over max_bytes.
 */
int binary_details(struct binary *binary, const struct debug_search *search, bool with_lines,
		   uint64_t max_bytes);

/* What is wrong with either file, as a static phrase; or NULL. */
const char *binary_damage(const struct binary *binary);

/*
 * Why names or inlined calls will be missing although no file is damaged, as a whole clause with
 * its remedy; or NULL. Ask after binary_details(). Valid until binary_free().
 */
const char *binary_warning(const struct binary *binary);
