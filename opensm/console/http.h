/*
 * An HTTP port. It carries requests to a service, such as the metrics or the API, and the
 * service's replies back.
 *
 * The service sees a request as soon as its headers have come. Then or later, it either replies or
 * admits the request. An admitted request is given to `serve` when its body is whole.
 */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <uv.h>

#include "console/scheduler.h"

struct http;

struct http_request {
	const char *method;
	char *target;				      /* the path and the query, as sent */
	char address[INET6_ADDRSTRLEN + IF_NAMESIZE]; /* the client's */
	GString *body;
	void *state; /* the service's */
};

/* The strings are a config's. */
struct http_settings {
	const char *address;	       /* for parse_listen_address(); NULL: no port */
	const char *certificate, *key; /* PEM; NULL: no TLS */
};

typedef void http_request_fn(void *arg, struct http_request *request);

struct http_service {
	const char *name, *option; /* for messages: "the metrics port", "metrics_listen" */
	struct http_settings (*settings)(const struct config *config);
	unsigned connections_max, idle_limit_s;
	size_t body_bytes_max;

	http_request_fn *begin, *serve;
	/* These may be NULL. */
	http_request_fn *refuse_body; /* replies to a request whose body is over the limit */
	http_request_fn *end;	      /* the request is about to be freed, answered or not */
	GDestroyNotify free;	      /* of `arg`, when the console closes */
};

struct http *http_open(uv_loop_t *uv, struct console_scheduler *scheduler,
		       const struct http_service *service, void *arg, GError **error);
void http_close(struct http *http);

/* NULL if the request has none of that name. */
const char *http_header(struct http_request *request, const char *name);
const char *http_argument(struct http_request *request, const char *name);

void http_admit(struct http_request *request);
/* Takes the reference to `body`. */
void http_reply(struct http_request *request, unsigned status, const char *type, GBytes *body);
/* Replies with the rows of a command that changes nothing as they are made, or its `plain` text. */
void http_reply_with_command(struct http_request *request, const char *type, const char *command,
			     bool plain);
/* Adds to the reply that has just been made. */
void http_add_header(struct http_request *request, const char *name, const char *value);
