#include "workload/launcher.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "workload/command.h"

#define FIRST_LINE_BYTES 256 /* as many as the kernel reads */
#define BLANKS " \t"

/* Each pattern of libraries starts from the launcher's directory. */
static const struct launcher {
	const char *name, *libraries;
} launchers[] = {
	{ "dotnet",
	  "shared/Microsoft.NETCore.App/*/{libcoreclr.so,libclrjit.so,System.Private.CoreLib.dll}" },
	{ "ruby*", "../{lib,lib64,lib/*-linux-gnu}/libruby*.so.[0-9].[0-9]" },
	/* Red Hat's. Debian's program has the interpreter in it, and leaves its libperl unused. */
	{ "perl*", "../lib64/libperl.so.5.[0-9][0-9]" },
};

const char *launcher_cut_interpreter(char *text)
{
	char *rest, *word;

	if (!text_after(text, "#!"))
		return NULL;
	text[strcspn(text, "\n")] = '\0';
	word = strtok_r(text + 2, BLANKS, &rest);
	if (word && strcmp(text_base_name(word), "env") == 0) {
		do /* past its options and variables */
			word = strtok_r(NULL, BLANKS, &rest);
		while (word && (*word == '-' || strchr(word, '=')));
	}
	return word;
}

char *launcher_find_interpreter(const char *script)
{
	char text[FIRST_LINE_BYTES] = "", *path = NULL;
	scoped(close_p) int fd = open(script, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const char *word;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return NULL;
	word = launcher_cut_interpreter(text);
	return word && !command_find(word, &path) ? path : NULL;
}

glob_t launcher_find_libraries(const char *program)
{
	const char *name = text_base_name(program);
	glob_t found = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		scoped(free_p) char *pattern = NULL;

		if (fnmatch(launchers[i].name, name, 0))
			continue;
		pattern = mem_format("%.*s%s", (int)(name - program), program,
				     launchers[i].libraries);
		glob(pattern, GLOB_BRACE, NULL, &found);
		break;
	}
	return found;
}
