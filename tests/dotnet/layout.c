/* Prints the walker's offsets for a version and a machine, under the names of the runtime's
 * description. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/dotnet_versions.h"

static void print(const char *name, int value)
{
	printf("%s %d\n", name, value);
}

int main(int argc, char **argv)
{
	bool is_arm64 = strcmp(argv[argc - 1], "arm64") == 0;
	const struct dotnet_layout *layout =
		dotnet_layout_of(strtoul(argv[argc - 2], NULL, 10), is_arm64);

	print("RangeSectionFragment.Next", DOTNET_FRAGMENT_NEXT);
	print("RangeSectionFragment.RangeBegin", DOTNET_FRAGMENT_BEGIN);
	print("RangeSectionFragment.RangeEndOpen", DOTNET_FRAGMENT_END);
	print("RangeSectionFragment.RangeSection", DOTNET_FRAGMENT_SECTION);
	print("RangeSection.Flags", DOTNET_SECTION_FLAGS);
	print("RangeSection.HeapList", DOTNET_SECTION_HEAP);
	print("CodeHeapListNode.MapBase", DOTNET_HEAP_BASE);
	print("CodeHeapListNode.HeaderMap", DOTNET_HEAP_MAP);
	print("RealCodeHeader.MethodDesc", DOTNET_HEADER_METHOD);
	print("RealCodeHeader.NumUnwindInfos", DOTNET_HEADER_NR_FUNCTIONS);
	print("RealCodeHeader.UnwindInfos", DOTNET_HEADER_FUNCTIONS);
	print("RuntimeFunction.!",
	      is_arm64 ? sizeof(struct dotnet_arm64_function) : sizeof(struct dotnet_function));
	print("MethodDesc.Flags3AndTokenRemainder", DOTNET_METHOD_ROW_END);
	print("MethodDesc.ChunkIndex", DOTNET_METHOD_CHUNK_INDEX);
	print("MethodDesc.Flags", DOTNET_METHOD_FLAGS);
	print("MethodDescChunk.MethodTable", DOTNET_CHUNK_TYPE);
	print("MethodDescChunk.FlagsAndTokenRange", DOTNET_CHUNK_ROW_START);
	print("MethodDescChunk.!", DOTNET_CHUNK_BYTES);
	print("MethodTable.Module", DOTNET_TYPE_MODULE);
	print("MethodDescTokenRemainderBitCount", DOTNET_ROW_END_BITS);
	print("StubCodeBlockLast", DOTNET_LAST_STUB_KIND);
	print("Module.Base", layout->module_image);
	print("Module.MethodDefToDescMap+ModuleLookupMap.Count", layout->module_nr_methods);
	print("DynamicMethodDesc.MethodName", layout->dynamic_name);
	return 0;
}
