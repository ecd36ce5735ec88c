/* command.h: the program's commands. Each takes the arguments from its own name on, and returns the exit status. */
#pragma once

enum { BS_EXIT_DONE = 0, BS_EXIT_FAILED = 1, BS_EXIT_USAGE = 2 };

int bs_serve_command(int argc, char **argv);
int bs_admin_command(int argc, char **argv);
int bs_upload_command(int argc, char **argv);
int bs_query_command(int argc, char **argv);
int bs_top_command(int argc, char **argv);
int bs_list_command(int argc, char **argv);
