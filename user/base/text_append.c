#include "base/text_append.h"

#include <stdarg.h>

void text_append(char_vec *text, const char *format, ...)
{
	va_list args, again;
	size_t length;

	va_start(args, format);
	va_copy(again, args);
	length = MAX(vsnprintf(NULL, 0, format, args), 0);
	vsnprintf(vec_extend(text, length + 1), length + 1, format, again);
	text->count--;
	va_end(again);
	va_end(args);
}

void text_append_quoted(char_vec *text, const char *word)
{
	text_append(text, "'");
	for (; *word; word++)
		text_append(text, *word == '\'' ? "'\\'%c" : "%c", *word);
	text_append(text, "'");
}

char *text_take(char_vec *text)
{
	char *taken = text->items ?: mem_strdup("");

	*text = (char_vec){ 0 };
	return taken;
}
