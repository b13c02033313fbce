/* Real managers on the modelled fabric, each with a loop and a port of its own. */
#include <glib/gstdio.h>

#include "manager/manager.h"
#include "mcast/groups.h"
#include "model.h"
#include "sweep/sweeper.h"

struct heard {
	unsigned count;
	char *last;
};

static void heard_free(void *arg)
{
	g_free(((struct heard *)arg)->last);
	g_free(arg);
}

static void tally(struct sim_manager *manager, const char *type, const char *text)
{
	struct heard *heard = g_hash_table_lookup(manager->heard, type);

	if (!heard) {
		heard = g_new0(struct heard, 1);
		g_hash_table_insert(manager->heard, g_strdup(type), heard);
	}
	heard->count++;
	g_free(heard->last);
	heard->last = g_strdup(text);
}

static void hear(void *arg, const struct event *event)
{
	struct sim_manager *manager = arg;

	sim_log(manager->port->node->sim, "%s: [%s] %s", manager->port->node->name,
		event->type->name, event->text);
	tally(manager, event->type->name, event->text);
	if (event->type->severity != SEVERITY_DEBUG)
		tally(manager, "", event->text);
}

bool sim_is_idle(const struct sim_manager *manager)
{
	const struct sweeper_status *status = sweeper_status(manager->manager->sweeper);

	return !status->busy && !status->reading_back;
}

unsigned sim_events(const struct sim_manager *manager, const char *type)
{
	const struct heard *heard = g_hash_table_lookup(manager->heard, type ?: "");

	return heard ? heard->count : 0;
}

const char *sim_last_event(const struct sim_manager *manager, const char *type)
{
	const struct heard *heard = g_hash_table_lookup(manager->heard, type ?: "");

	return heard ? heard->last : "";
}

static void note(const struct sim_manager *manager, const char *what)
{
	sim_log(manager->port->node->sim, "FAULT: %s the manager on %s", what,
		manager->port->node->name);
}

void sim_kill(struct sim_manager *manager)
{
	if (!manager->manager)
		return;
	note(manager, "end");
	endpoint_sever(manager->transport);
	manager_free(g_steal_pointer(&manager->manager));
	loop_drain(manager->loop);
	events_free(g_steal_pointer(&manager->events));
	sim_close(g_steal_pointer(&manager->transport));
	timer_free(g_steal_pointer(&manager->reaper));
	virtual_loop_free(g_steal_pointer(&manager->loop));
	manager->frozen = false;
}

static void reap(void *manager)
{
	sim_kill(manager);
}

static void stopped(void *arg)
{
	timer_start(((struct sim_manager *)arg)->reaper, 0);
}

void sim_stop(struct sim_manager *manager)
{
	note(manager, "stop");
	manager_stop(manager->manager, stopped, manager);
}

void sim_freeze(struct sim_manager *manager)
{
	note(manager, "freeze");
	manager->frozen = manager->loop->frozen = true;
}

void sim_thaw(struct sim_manager *manager)
{
	note(manager, "thaw");
	manager->frozen = false;
	virtual_loop_thaw(manager->loop);
}

/* A connection is made only where packets arrive, and keeps the SL that it was made with. */
static void connect_host(struct sim_port *port, const struct sm *sm, const struct port *known)
{
	GByteArray **sls = &inner_of(port)->sls;
	struct path_query query = { sm_policy_port(sm, port_endpoint(known)), .pkey = PKEY_DEFAULT,
				    .lanes = sm->sl_stride };
	struct route_path path;
	struct path_qos terms;

	*sls = *sls ?: g_byte_array_new();
	for (unsigned lid = 0; lid <= sm->routes->graph->top_lid; lid++) {
		if (lid == (*sls)->len)
			g_byte_array_append(*sls, &(uint8_t){ NO_SL }, 1);
		if ((*sls)->data[lid] != NO_SL)
			continue;

		const struct port *to = fabric_port_at(sm->fabric, lid);

		if (!to || to->node->sw || !port_reachable(to) || !sim_trace(port, lid) ||
		    !routes_path(sm->routes, port->lid, lid, &path))
			continue;
		query.destination = sm_policy_port(sm, port_endpoint(to));
		query.lane = path.lane;
		if (policy_path(sm->policy, &query, &terms))
			(*sls)->data[lid] = terms.sl;
	}
}

/* Each host connects to all that the master can route it to, and stays connected without it. */
static void connect_hosts(void *arg)
{
	const struct manager *manager = arg;
	const struct sm *sm = &manager->sm;
	struct sim *sim = sm->loop->sim;

	if (sm->state != SM_MASTER || !sm->routes)
		return;
	sim->inner->had_lanes |= sm->routes->lanes > 1;
	if (!sim->conditions.watch_loops && !sim->inner->had_lanes)
		return;
	sim->inner->follows_connections = true;
	for (const struct group *group = groups_next(manager->groups, NULL); group;
	     group = groups_next(manager->groups, group->terms.mgid))
		sim->inner->group_sls[group->mlid - LID_MULTICAST_MIN] = group->terms.sl;
	for (guint i = 0; i < sim->hosts->len; i++) {
		struct sim_node *host = sim->hosts->pdata[i];

		for (struct sim_port *port = host->ports + 1;
		     port <= host->ports + host->spec.port_count; port++) {
			const struct port *known = fabric_port(sm->fabric, port->guid);

			if (known && port_reachable(known) && has_link(port))
				connect_host(port, sm, known);
		}
	}
}

static const struct sm_observer observer = { .published = connect_hosts, .settled = connect_hosts };

void sim_restart(struct sim_manager *manager)
{
	struct sim *sim = manager->port->node->sim;
	g_autoptr(GError) error = NULL;

	sim_kill(manager);
	note(manager, "start");
	sim->inner->had_rivals |= sim->counts.gets > 0;
	manager->loop = virtual_loop_new(sim);
	manager->reaper = timer_new(manager->loop, reap, manager);
	manager->events = events_new(manager->loop);
	events_listen(manager->events, hear, manager);
	manager->transport = endpoint_open(manager->port, manager->loop, !manager->config->observe,
					   &manager->counts);
	manager->manager = manager_new(manager->loop, manager->transport, manager->events,
				       manager->config, &error);
	if (!manager->manager)
		g_error("the manager does not start: %s", error->message);
	sm_observe(&manager->manager->sm, &observer, manager->manager);
}

static void configure(struct sim_manager *manager, const char *yaml)
{
	g_autoptr(GError) error = NULL;
	struct config *config = (struct config *)config_from_yaml(yaml ?: "", &error);

	if (!config)
		g_error("bad configuration: %s", error->message);
	g_free(config->state_dir);
	config->state_dir = g_strdup(manager->state_dir);
	if (manager->config)
		config_unref(manager->config);
	manager->config = config;
}

void sim_reconfigure(struct sim_manager *manager, const char *yaml)
{
	configure(manager, yaml);
	if (manager->manager)
		manager_reconfigure(manager->manager, manager->config, "test");
}

static void remove_tree(const char *path)
{
	g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		g_autofree char *child = g_build_filename(path, name, NULL);

		remove_tree(child);
	}
	g_remove(path);
}

static void sim_manager_free(void *arg)
{
	struct sim_manager *manager = arg;

	sim_kill(manager);
	if (manager->state_dir)
		remove_tree(manager->state_dir);
	g_free(manager->state_dir);
	config_unref(manager->config);
	g_hash_table_destroy(manager->heard);
	g_free(manager);
}

static bool is_master(const struct sim_manager *manager)
{
	return manager->manager && !manager->frozen && manager->manager->sm.state == SM_MASTER;
}

struct sim_manager *sim_master(struct sim *sim)
{
	struct sim_manager *master = NULL;

	for (guint i = 0; i < sim->managers->len; i++) {
		if (!is_master(sim->managers->pdata[i]))
			continue;
		if (master)
			return NULL;
		master = sim->managers->pdata[i];
	}
	return master;
}

static struct sim_manager *start(struct sim_port *port, const char *yaml, char *state_dir)
{
	struct sim *sim = port->node->sim;
	struct sim_manager *manager = g_new0(struct sim_manager, 1);

	manager->port = port;
	manager->state_dir = state_dir;
	manager->heard = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, heard_free);
	sim->inner->had_rivals |= sim->managers->len > 0;
	sim->inner->is_master = is_master;
	g_ptr_array_set_free_func(sim->managers, sim_manager_free);
	g_ptr_array_add(sim->managers, manager);
	configure(manager, yaml);
	sim_restart(manager);
	return manager;
}

struct sim_manager *sim_start(struct sim_port *port, const char *yaml)
{
	return start(port, yaml, NULL);
}

struct sim_manager *sim_start_with_state(struct sim_port *port, const char *yaml)
{
	g_autoptr(GError) error = NULL;
	char *state_dir = g_dir_make_tmp("ibsmd-sim-XXXXXX", &error);

	if (!state_dir)
		g_error("%s", error->message);
	return start(port, yaml, state_dir);
}
