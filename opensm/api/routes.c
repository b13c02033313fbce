#include "api/routes.h"

#define PASSWORD_BASE "/ufmRest"
#define TOKEN_BASE "/ufmRestV3"

const struct route api_routes[] = {
	{ "GET", "/ufmRest/app/ufm_version", get_version },
	{ "GET", "/ufmRest/app/smconf", get_settings },
	{ "GET", "/ufmRest/resources/ports", get_ports, { "sys_type" } },

	{ "GET", "/ufmRest/resources/pkeys", get_pkeys, { "guids_data", "qos_conf" } },
	{ "POST", "/ufmRest/resources/pkeys", add_members },
	{ "PUT", "/ufmRest/resources/pkeys", replace_members },
	{ "POST", "/ufmRest/resources/pkeys/add", add_pkey },
	{ "PUT", "/ufmRest/resources/pkeys/qos_conf", set_pkey_qos },
	{ "GET", "/ufmRest/resources/pkeys/{pkey}", get_pkey, { "guids_data", "qos_conf" } },
	{ "DELETE", "/ufmRest/resources/pkeys/{pkey}", delete_pkey },
	{ "DELETE", "/ufmRest/resources/pkeys/{pkey}/guids/{guids}", remove_members_in_path },
	{ "POST", "/ufmRest/actions/remove_guids_from_pkey", remove_members_in_body },

	{ "POST", "/ufmRest/cloudx/Network", put_neutron_network },
	{ "PUT", "/ufmRest/cloudx/Network/{id}", put_neutron_network },
	{ "DELETE", "/ufmRest/cloudx/Network/{id}", delete_neutron_network },
	{ "POST", "/ufmRest/cloudx/Port", add_neutron_port },
	{ "PUT", "/ufmRest/cloudx/Port/{id}", update_neutron_port },
	{ "DELETE", "/ufmRest/cloudx/Port/{id}", delete_neutron_port },
	{ "GET", "/ufmRest/app/jobs/{id}", get_neutron_job },

	{ "GET", "/ibsmd/v1/status", get_status },
	{ "GET", "/ibsmd/v1/local-status", get_status, .is_local = true },
	{ "GET", "/ibsmd/v1/jobs", get_jobs },
	{ "PUT", "/ibsmd/v1/jobs/{name}", start_job },
	{ "DELETE", "/ibsmd/v1/jobs/{name}", end_job },
	{ "GET", DESCRIPTION_PATH, get_description, .is_local = true },
	{ NULL },
};

/* The next part of a path, whose length is `*length`; 0 at the end. Slashes may be doubled. */
static const char *next_part(const char *path, size_t *length)
{
	path += *length;
	path += strspn(path, "/");
	*length = strcspn(path, "/?");
	return path;
}

static bool has_base(const char *target, const char *base)
{
	size_t length = 0;
	const char *first = next_part(target, &length);

	return length == strlen(base + 1) && !strncmp(first, base + 1, length);
}

unsigned route_credentials(const char *target)
{
	return (has_base(target, PASSWORD_BASE) ? 0 : TAKES_TOKEN) |
	       (has_base(target, TOKEN_BASE) ? 0 : TAKES_PASSWORD);
}

static bool take_parameter(const char *part, size_t length, char **parameter)
{
	g_autofree char *text = g_uri_unescape_segment(part, part + length, NULL);

	if (!text || !g_utf8_validate(text, -1, NULL))
		return false;
	if (parameter)
		*parameter = g_steal_pointer(&text);
	return true;
}

static bool path_fits(const char *pattern, const char *target, char **parameters)
{
	size_t wanted = 0, length = 0;

	if (has_base(pattern, PASSWORD_BASE) && has_base(target, TOKEN_BASE)) {
		pattern = next_part(pattern, &wanted);
		target = next_part(target, &length);
	}
	for (;;) {
		pattern = next_part(pattern, &wanted);
		target = next_part(target, &length);
		if (!wanted || !length)
			return wanted == length;
		if (*pattern == '{' ?
			    !take_parameter(target, length, parameters ? parameters++ : NULL) :
			    wanted != length || strncmp(pattern, target, length) != 0)
			return false;
	}
}

const struct route *route_find(const char *method, const char *target,
			       char *parameters[PATH_PARAMETERS_MAX])
{
	for (const struct route *route = api_routes; route->method; route++)
		if (g_str_equal(route->method, method) && path_fits(route->path, target, NULL) &&
		    path_fits(route->path, target, parameters))
			return route;
	return NULL;
}

char *route_methods(const char *target)
{
	GString *methods = g_string_new(NULL);

	for (const struct route *route = api_routes; route->method; route++)
		if (path_fits(route->path, target, NULL))
			g_string_append_printf(methods, "%s%s", methods->len ? ", " : "",
					       route->method);
	return g_string_free(methods, false);
}
