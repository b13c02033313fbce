/* The API without HTTP, on the modelled fabric. */
#pragma once

#include "api/dispatch.h"
#include "console/common/json.h"
#include "sim/sim.h"
#include "support/suite.h"

#define TOKEN "0123456789abcdef0123"
/* Of "secret", and of "other". */
#define HASH "$5$rounds=1000$salt$CCvcOM6b7TEJDPb37Aec/9UpOg4QhPNAxPpL9ZzjTB7"
#define OTHER_HASH "$5$rounds=1000$salt$51seYrIlEL.Qc5U40Jjtmias/fQhjuEiyamaO7FOml0"

/* A manager with the API. The end of the test frees it. */
struct server {
	struct sim_manager *manager;
	struct console_scheduler *scheduler;
	struct dispatcher *dispatcher; /* NULL once it is closed */
};

struct reply {
	struct dispatch *dispatch;
	unsigned status; /* 0 until it has come */
	json_t *json;
	char *body; /* of the request */
};

extern struct sim *sim;

void add_login_tests(TCase *tests);
void add_neutron_tests(TCase *tests);
void add_pkey_tests(TCase *tests);
void add_relay_tests(TCase *tests);
void add_request_tests(TCase *tests);

/* Writes a file, which lasts for the test, and gives its path. */
const char *write_file(const char *name, const char *text);
/* YAML that turns the API on with these credentials, and then the rest. */
const char *api_yaml(const char *token, const char *users, const char *rest);
/* On a host of a small tree, which the first call makes. Waits until it is master or in step. */
struct server *start_server(unsigned host, const char *yaml);
void kill_server(struct server *server);

/* With the token. `body` has ' for ", and may be NULL. The reply lasts for the test. */
struct reply *begin_request(struct server *server, const char *method, const char *target,
			    const char *body);
struct reply *await_reply(struct reply *reply);
/* Both, and asserts the status. */
json_t *expect(unsigned status, struct server *server, const char *method, const char *target,
	       const char *body);

/* A host's P_Key at index 0 and then its others, as in "8005 7fff". It lasts for the test. */
const char *keys_of(unsigned host);
/* Text that lasts for the test. */
const char *format(const char *format, ...) G_GNUC_PRINTF(1, 2);

#define CLOSED_DEFAULT "partitions:\n- {name: Default, members: {all: limited}}\n"
#define text_in(object, key) (json_string_value(json_object_get(object, key)) ?: "(none)")
#define assert_has(text, part) ck_assert_msg(strstr(text, part), "no '%s' in '%s'", part, text)
