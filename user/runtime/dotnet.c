/*
 * Recognises .NET's runtime, and names the methods that were made at run time. All others are named
 * from their assemblies: see symbols/assembly.h.
 */
#include "base/text.h"
#include "elf/elf_symbols.h"
#include "runtime/dotnet_versions.h"
#include "runtime/interpreter.h"

#define VERSION_MARK "@(#)Version "
#define MAX_DATA_BYTES (4 << 20)

/* 0 if the file does not tell. */
static unsigned long read_version(struct elf_file *elf)
{
	const struct elf_section *data = elf_find_section(elf, ".data");
	scoped(vec_free) byte_vec bytes = { 0 };
	const char *mark;

	if (!data || elf_read(elf, data->file_off, MIN(data->size, MAX_DATA_BYTES), &bytes))
		return 0;
	vec_push(&bytes, '\0');
	mark = memmem(bytes.items, bytes.count, VERSION_MARK, strlen(VERSION_MARK));
	return mark ? strtoul(mark + strlen(VERSION_MARK), NULL, 10) : 0;
}

static bool find_dotnet(const struct binary *binary, struct interpreter *ret, const char **problem)
{
	const struct dotnet_layout *layout;

	ret->dotnet.globals_vaddr = elf_symbols_find_data(binary->elf, "g_dacTable");
	if (!ret->dotnet.globals_vaddr)
		return false;
	layout = dotnet_layout_of(read_version(binary->elf), binary->elf->is_arm64);
	if (binary->elf->word_size != sizeof(uint64_t))
		*problem = "it is a 32-bit build of .NET, so it shows only native frames";
	else if (!layout)
		*problem =
			"it is a version of .NET that the agent does not know (it knows 8 and 10), so it shows only native and precompiled frames";
	else
		ret->dotnet.layout = *layout;
	return true;
}

/* The runtime's own stubs are in brackets. */
static void describe_dotnet(struct cursor code, uint32_t position, bool with_lines,
			    struct interpreted_frame *frame)
{
	const char *text = (const char *)cursor_take(&code, DOTNET_NAME_BYTES) ?: "";
	int size = (int)strnlen(text, DOTNET_NAME_BYTES);
	scoped(free_p) char *name = NULL;

	if (!size || text_after(text, "IL_STUB_"))
		name = mem_format("[%.*s]", DOTNET_NAME_BYTES, size ? text : "stub");
	else
		name = mem_format("%.*s%s", size, text, size == DOTNET_NAME_BYTES ? "..." : "");
	vec_append(&frame->name, name, strlen(name));
	frame->kind = FRAME_JIT;
	frame->language = LANGUAGE_DOTNET;
}

const struct interpreter_ops dotnet_ops = { find_dotnet, describe_dotnet };
