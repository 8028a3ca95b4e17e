/* The commands. Each takes the arguments after its name, and returns the exit status. */
#pragma once

#include <stdbool.h>

enum {
	EXIT_USAGE = 2
};

/* With is_named (`agent record`), a command to run needs no `--` before it. */
int record_main(int argc, char **argv, bool is_named);

int top_main(int argc, char **argv);
int daemon_main(int argc, char **argv);
int query_main(int argc, char **argv);
int serve_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int annotate_main(int argc, char **argv);
int stat_main(int argc, char **argv);
int list_main(int argc, char **argv);
