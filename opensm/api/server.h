/* The REST API's HTTP port. docs/internals/api.md follows a request from here to its reply. */
#pragma once

#include "console/console.h"

/* Serves the API whenever the config has api_listen, until the console closes. */
void api_serve(struct console *console);
