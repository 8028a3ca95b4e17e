/* Processes with their descendants, as /proc shows them. */
#pragma once

#include "workload/process.h"

/* The roots and all their descendants that are alive, each once. The caller frees it. */
pid_vec family_processes(const pid_vec *roots);
