/* The API's paths, and the handler of each. openapi.json describes the same. */
#pragma once

#include "api/exchange.h"

#define DESCRIPTION_PATH "/ibsmd/v1/openapi.json"

enum credential { TAKES_TOKEN = 1, TAKES_PASSWORD = 2 };

struct route {
	const char *method;
	const char *path; /* those under /ufmRest are under /ufmRestV3 too */
	exchange_fn *handler;
	const char *query[3]; /* the parameters that it takes, up to a NULL */
	bool is_local;	      /* it is not passed to the master */
};

/* Ends with one that has no method. */
extern const struct route api_routes[];

/* NULL if there is none. The caller frees `parameters`, which may be NULL. */
const struct route *route_find(const char *method, const char *target,
			       char *parameters[PATH_PARAMETERS_MAX]);
/* As the Allow header lists them; "" if the path is unknown. */
char *route_methods(const char *target);
/* Those of enum credential that open a path, known or not. */
unsigned route_credentials(const char *target);

/* pkeys.c */
exchange_fn get_pkeys, get_pkey, add_pkey, delete_pkey, set_pkey_qos, add_members, replace_members,
	remove_members_in_body, remove_members_in_path;
/* neutron.c */
exchange_fn put_neutron_network, delete_neutron_network, add_neutron_port, update_neutron_port,
	delete_neutron_port, get_neutron_job;
/* jobs.c */
exchange_fn get_jobs, start_job, end_job;
/* fabric.c */
exchange_fn get_version, get_settings, get_ports, get_status, get_description;
