/* The live page, at `/` of the API's port, and under `/page/` the commands that it asks. */
#pragma once

#include "console/http.h"

bool page_has(const char *target);
/* For a request that has logged in. Every manager answers for itself: nothing is relayed. */
void page_serve(struct http_request *request);
