/* Pages made of the files in user/web, which are embedded as they are. */
#pragma once

#include "format/output.h"

/* Defines `const char name[]`, the text of a file. The Makefile looks for this macro's name. */
#define WEB_FILE(name, path)                                                                 \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"user/web/" path "\"\n.byte 0\n" \
		".popsection");                                                              \
	extern const char name[] __attribute__((visibility("hidden")))

/*
 * Writes the head, with theme.css, base.css and then `style`, and opens the body. The page may run
 * only what is inline, and can reach nothing.
 */
void web_begin(const char *title, const char *style, struct output *output);

/*
 * Joins JavaScript modules, a list that NULL ends, into one script. It drops their imports, so a
 * module follows those that it needs while loading, and no two declare the same name.
 */
void web_write_script(const char *const *modules, struct output *output);

void web_end(struct output *output);

/* Valid UTF-8, as the text of an element or a quoted attribute, in HTML or XML. */
void web_write_text(const char *text, size_t size, struct output *output);
void web_write_string(const char *text, struct output *output);

/* Valid UTF-8, as the inside of a JSON string that cannot end the script element around it. */
void web_write_json_text(const char *text, struct output *output);

/* The light theme's colour of that name, such as "page", as 0xRRGGBB. */
uint32_t web_colour(const char *name);
