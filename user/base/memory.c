#include "base/memory.h"

#include <stdarg.h>

#include "base/log.h"

void mem_exhausted(void)
{
	log_error("out of memory; lower a --limit, or allow the agent more");
	_exit(EXIT_NO_MEMORY);
}

static void *checked(void *memory)
{
	if (!memory)
		mem_exhausted();
	return memory;
}

void *mem_zalloc(size_t size)
{
	return checked(calloc(1, MAX(size, 1)));
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), size));
}

char *mem_strdup(const char *text)
{
	return checked(strdup(text));
}

char *mem_format(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}
