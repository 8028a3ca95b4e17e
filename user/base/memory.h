/* Allocation, and release by scope. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Each argument is evaluated once. The counter gives the variables of nested calls other names. */
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, order, b, counter) PICK_NUMBERED(a, order, b, counter)
#define PICK_NUMBERED(a, order, b, n)              \
	({                                         \
		__typeof__((a) + (b)) a_##n = (a); \
		__typeof__((a) + (b)) b_##n = (b); \
		a_##n order b_##n ? a_##n : b_##n; \
	})

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))

/* The status of a process that ran out of memory. In a worker that costs one file. */
#define EXIT_NO_MEMORY 1

/* Says so, and ends the process. For when a library could not allocate. */
void mem_exhausted(void) __attribute__((noreturn));

/* These end the process rather than fail: every size that reaches them has a cap. */
void *mem_zalloc(size_t size) __attribute__((returns_nonnull, malloc));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull, malloc));
char *mem_format(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));

#define scoped(function) __attribute__((cleanup(function), unused))

/* Defines function_p(), for scoped() on a pointer that function() releases. */
#define DEFINE_CLEANUP(type, function)                 \
	static inline void function##_p(type *pointer) \
	{                                              \
		if (*pointer)                          \
			function(*pointer);            \
	}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline void free_p(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_p(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* These move a value out of a variable that has a scoped(). */
#define take(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
