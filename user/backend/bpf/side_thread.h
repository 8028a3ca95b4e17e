/* A thread that loads a BPF program while the drain loop goes on. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct side_thread {
	bool is_joinable;
	pthread_t id;
};

/* If no thread can be made, this calls `run` itself. */
void side_thread_start(struct side_thread *thread, void *(*run)(void *context), void *context);

/* Returns at once if none is running. */
void side_thread_wait(struct side_thread *thread);
