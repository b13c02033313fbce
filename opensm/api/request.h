/* A request to the API and its reply, apart from HTTP and from the manager that took it. */
#pragma once

#include <glib.h>

enum { API_BODY_BYTES_MAX = 3 << 20 };

enum api_status {
	API_OK = 200,
	API_ACCEPTED = 202,
	API_BAD_REQUEST = 400,
	API_UNAUTHORIZED = 401,
	API_FORBIDDEN = 403,
	API_NOT_FOUND = 404,
	API_WRONG_METHOD = 405,
	API_TOO_LARGE = 413,
	API_TOO_MANY_FAILURES = 429,
	API_UNAVAILABLE = 503,
};

struct api_request {
	const char *user; /* "" for the holder of the token */
	const char *address, *method;
	const char *target; /* the path and the query, as sent */
	const char *body;
	size_t body_size;
};

/* The callee takes the reference to `json`. It may free whatever has called it. */
typedef void api_reply_fn(void *arg, enum api_status status, GBytes *json);

/* The body of a reply that is a failure. */
GBytes *api_error(const char *message);
