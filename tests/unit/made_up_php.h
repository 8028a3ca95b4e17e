/* A made-up process whose FILE_PYTHON holds PHP 8.2 instead. Calls are made outermost first. */
#pragma once

#include "made_up_process.h"

struct made_up_process *made_up_php_new(void);

/* Call last: the other functions do not find the globals of such a build. */
void made_up_php_make_thread_safe(struct made_up_process *p);

/* The address of the innermost frame. */
uint64_t made_up_php_frame(const struct made_up_process *p);

/* Links a frame of a function of this type, at line 7. With no name it is a file's top level. */
uint64_t made_up_php_push(struct made_up_process *p, enum php_function_type type, const char *class,
			  const char *name);

/* Links frames. Each letter is a function, and the first has the flag of a call from C. */
void made_up_php_link(struct made_up_process *p, const char *names);

/* Calls a helper, and from that the loop. */
void made_up_php_enter(struct made_up_process *p);

/* Both. */
void made_up_php_call(struct made_up_process *p, const char *names);

/* Resumes generators. Each letter is one, which delegates to the next. Returns the last. */
uint64_t made_up_php_resume(struct made_up_process *p, const char *names);

/* Jumps from the loop to generated code, which goes on with these bytes. */
void made_up_php_jump(struct made_up_process *p, const char *code, size_t size);
