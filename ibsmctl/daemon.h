/* Finding the daemon's socket, and one exchange on it. */
#pragma once

#include "cli.h"

/* Is given each row as a line of JSON, with a NUL for its newline, which it may change. */
typedef void line_fn(void *arg, char *line, size_t length);

/* Sends a request and returns the result. Errors are in CLI_ERROR. */
json_t *daemon_call(const struct cli *cli, const json_t *request, line_fn *take_row, void *arg,
		    GError **error);

/* The same, with the reply's rows in the result as the array "rows". For replies that are small. */
json_t *daemon_ask(const struct cli *cli, const json_t *request, GError **error);

/* Of a reply that is text in pieces. It stays in the line. */
const char *text_of_row(char *line);

/* A new array of the sockets of the host's other daemons: the unit's instances, or those beside. */
GPtrArray *daemon_neighbours(const struct cli *cli);
