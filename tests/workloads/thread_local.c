/*
 * Tries include/thread_local.h on itself, in two threads. With -DHOLDER it has the variable, and
 * with -DREADER main(), which takes the holder's library or "", and the four fields of a route.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef HOLDER

#ifndef LINKAGE
#define LINKAGE
#endif

__thread char neighbour[40] __attribute__((aligned(64))) = { 1 };
LINKAGE __thread long variable;

long *address_of_variable(void)
{
	neighbour[0]++;
	return &variable;
}

#endif

#ifdef READER

#include "../../include/thread_local.h"

static struct thread_local_route route;
static long *(*true_address)(void);

static int unwind_read(const void *memory __attribute__((unused)), __u64 address, void *to,
		       __u32 size)
{
	memcpy(to, (void *)address, size);
	return 0;
}

static __u64 walk_thread_pointer(void)
{
	return (__u64)__builtin_thread_pointer();
}

/* Returns NULL if the two addresses agree. */
static void *compare(void *load_bias)
{
	long *expected = true_address();

	return thread_local_address(&route, (__u64)load_bias) == (__u64)expected ? NULL : expected;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	Dl_info file = { 0 };
	void *result;

	if (argc != 6)
		return 2;
	route = (struct thread_local_route){ strtol(argv[2], NULL, 0), strtol(argv[3], NULL, 0),
					     strtol(argv[4], NULL, 0), strtol(argv[5], NULL, 0) };
#ifdef HOLDER
	true_address = address_of_variable;
#else
	true_address = dlsym(dlopen(argv[1], RTLD_NOW), "address_of_variable");
	dladdr(true_address, &file);
#endif
	return pthread_create(&thread, NULL, compare, file.dli_fbase) ||
	       pthread_join(thread, &result) || result || compare(file.dli_fbase);
}

#endif
