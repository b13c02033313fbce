/* The `doctor` command: reads the history, scores every port, and explains the worst. */
#include "console/doctor.h"

#include <string.h>

#include "console/commands.h"
#include "console/lookup.h"
#include "console/places.h"
#include "sweep/watch.h"

enum { FINDINGS_OF_A_KIND = 100, EVENTS_PER_STEP = 256, QUIET_WAIT_MS = 500, QUIET_CHECK_MS = 5 };
enum { HOUR_MS = 60 * 60 * 1000 };

/* The ports that score highest in one check, worst first. */
struct worst_ports {
	const struct link_check *check;
	unsigned count, left_out;
	struct scored_port {
		uint64_t score;
		struct event_place place;
	} ports[FINDINGS_OF_A_KIND];
};

struct phrase age_text(const struct doctor *doctor, uint64_t wall_ms)
{
	return span_text(MAX(doctor->wall_ms, wall_ms) - wall_ms);
}

struct finding *add_finding(struct doctor *doctor, const char *kind, enum rank rank,
			    const char *place)
{
	struct finding *finding = g_new(struct finding, 1);

	*finding = (struct finding){ .kind = kind,
				     .rank = rank,
				     .place = g_string_new(place),
				     .problem = g_string_new(NULL),
				     .evidence = g_string_new(NULL),
				     .remedy = g_string_new(NULL) };
	g_ptr_array_add(doctor->findings, finding);
	return finding;
}

static void fill_in(const struct port_facts *facts, GString *text, const char *name)
{
	const struct port *port = facts->port;

	if (g_str_has_prefix(name, "{port}")) {
		g_string_append(text, port_label(port).text);
	} else if (g_str_has_prefix(name, "{node}")) {
		g_string_append(text, port->node->name);
	} else if (g_str_has_prefix(name, "{target}")) {
		g_string_append(text, port_argument(facts->doctor->sm->fabric, port).text);
	} else if (g_str_has_prefix(name, "{score}")) {
		tell(text, "%" PRIu64, facts->check->score(facts));
	} else if (g_str_has_prefix(name, "{clear}")) {
		tell_of(facts, text,
			"Afterwards, `ibsmctl counters clear {target}` starts the count afresh.");
	} else {
		if (port_is_trunk(port) && !facts->link.drained)
			tell_of(facts, text,
				"Move the traffic off it with `ibsmctl drain {target}`. ");
		tell(text,
		     "Reseat the cable at both ends, clean it if it is optical, and replace it if that does not help.");
	}
}

void tell_of(const struct port_facts *facts, GString *text, const char *pattern)
{
	for (const char *at = pattern ?: ""; *at; at = *at == '{' ? strchr(at, '}') + 1 : at + 1) {
		if (*at == '{')
			fill_in(facts, text, at);
		else
			g_string_append_c(text, *at);
	}
}

static void free_finding(void *arg)
{
	struct finding *finding = arg;

	g_string_free(finding->place, true);
	g_string_free(finding->problem, true);
	g_string_free(finding->evidence, true);
	g_string_free(finding->remedy, true);
	g_free(finding);
}

static void free_doctor(void *arg)
{
	struct doctor *doctor = arg;

	g_hash_table_unref(doctor->events);
	g_ptr_array_unref(doctor->findings);
	g_clear_pointer(&doctor->study, job_study_free);
	scope_unref(doctor->scope);
	g_free(doctor->worst);
	g_free(doctor);
}

static void write_finding(struct call *call)
{
	const struct doctor *doctor = call->state;

	if (call->cursor == doctor->findings->len)
		return;

	const struct finding *finding = doctor->findings->pdata[call->cursor++];

	row_begin(call->out);
	row_text(call->out, "severity", rank_severity(finding->rank));
	row_number(call->out, "harm", finding->rank);
	row_text(call->out, "kind", finding->kind);
	row_foreign_text(call->out, "place", finding->place->str);
	row_foreign_text(call->out, "problem", finding->problem->str);
	row_foreign_text(call->out, "evidence", finding->evidence->str);
	row_foreign_text(call->out, "remedy", finding->remedy->str);
	row_places(call->out, finding->places);
	row_location(call->out, "location", call->sm, finding->places[0].node_guid);
	row_location(call->out, "peer_location", call->sm, finding->places[1].node_guid);
	row_end(call->out);
	call->step = write_finding;
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *one = *(struct finding *const *)a,
			     *other = *(struct finding *const *)b;

	return guid_order(other->rank, one->rank) ?: guid_order(other->score, one->score);
}

static void conclude(struct call *call)
{
	struct doctor *doctor = call->state;
	bool general = !doctor->scope->job && !doctor->scope->past;
	const char *saved = general ? call->sm->config->expected_topology : NULL;
	json_t *left_out = json_object();

	for (unsigned i = 0; i < doctor->check_count; i++)
		if (doctor->worst[i].left_out)
			json_object_set_new(left_out, doctor->worst[i].check->kind,
					    json_integer(doctor->worst[i].left_out));
	call->result = json_pack("{so so ss}", "left_out", left_out, "expected_topology",
				 json_foreign_text(saved), "state", own_state_name(call->sm));
	if (!general)
		scope_describe(call, doctor->scope);
	else if (!doctor->own_link_down)
		check_managers(doctor);
	g_ptr_array_sort(doctor->findings, compare_findings);
	call->cursor = 0;
	call->step = write_finding;
}

static struct port_facts facts_of(const struct doctor *doctor, const struct port *port)
{
	static const struct port_events none;
	struct event_place place = { port->node->guid, port->number };
	struct port_facts facts = { doctor, port, { .health = HEALTH_OK } };

	if (port->number)
		facts.link = link_status(doctor->manager, port);
	facts.events = g_hash_table_lookup(doctor->events, &place) ?: &none;
	return facts;
}

/* The port is scored again, since the loop has turned. */
static void explain(struct doctor *doctor, const struct link_check *check, struct event_place place)
{
	const struct port *port = fabric_place(doctor->sm->fabric, place.node_guid, place.port);

	if (!port)
		return;

	struct port_facts facts = facts_of(doctor, port);

	facts.check = check;
	if (!check->score(&facts))
		return;

	struct finding *finding =
		add_finding(doctor, check->kind, check->rank, link_label(port).text);

	finding->score = check->score(&facts);
	event_places(port, finding->places);
	tell_of(&facts, finding->problem, check->problem);
	tell_of(&facts, finding->evidence, check->evidence);
	tell_of(&facts, finding->remedy, check->remedy);
	if (check->explain)
		check->explain(&facts, finding);
}

static void explain_next(struct call *call)
{
	struct doctor *doctor = call->state;
	unsigned check = call->cursor / FINDINGS_OF_A_KIND,
		 rank = call->cursor % FINDINGS_OF_A_KIND;

	call->step = explain_next;
	if (check == doctor->check_count) {
		if (doctor->scope->job)
			check_job(call, conclude);
		else if (!absentees_count(&doctor->absentees, call->sm))
			call->step = conclude;
	} else if (rank < doctor->worst[check].count) {
		explain(doctor, doctor->worst[check].check, doctor->worst[check].ports[rank].place);
		call->cursor++;
	} else {
		call->cursor += FINDINGS_OF_A_KIND - rank;
	}
}

static void add_port(struct worst_ports *worst, const struct port *port, uint64_t score)
{
	unsigned at = worst->count;

	if (at == FINDINGS_OF_A_KIND) {
		worst->left_out++;
		if (score <= worst->ports[--at].score)
			return;
	} else {
		worst->count++;
	}
	for (; at && worst->ports[at - 1].score < score; at--)
		worst->ports[at] = worst->ports[at - 1];
	worst->ports[at] = (struct scored_port){ score, { port->node->guid, port->number } };
}

static void score_node(struct call *call, struct node *node)
{
	struct doctor *doctor = call->state;
	const struct watch_status *watch = sweeper_watch_status(call->manager->sweeper);

	doctor->settled = (watch ? !watch->reading : call->sm->serving) &&
			  !sweeper_status(call->manager->sweeper)->busy;
	for_each_port (port, node) {
		if (!scope_has(doctor->scope, port))
			continue;

		struct port_facts facts = facts_of(doctor, port);

		for (unsigned i = 0; i < doctor->check_count; i++) {
			facts.check = doctor->worst[i].check;

			bool applies = facts.check->each_end ||
				       (node->present && port->number && starts_cable(port));
			uint64_t score = applies ? facts.check->score(&facts) : 0;

			if (score)
				add_port(&doctor->worst[i], port, score);
		}
	}
}

static struct port_events *events_of(struct doctor *doctor, const struct past_event *event)
{
	struct port_events *events = g_hash_table_lookup(doctor->events, &event->places[0]);

	if (!events) {
		events = g_new0(struct port_events, 1);
		events->place = event->places[0];
		g_hash_table_insert(doctor->events, &events->place, events);
	}
	return events;
}

static void free_events(void *arg)
{
	g_autofree struct port_events *events = arg;

	g_clear_pointer(&events->last_blocked, g_atomic_rc_box_release);
	g_clear_pointer(&events->last_refusal, g_atomic_rc_box_release);
	g_clear_pointer(&events->last_drop, g_atomic_rc_box_release);
	g_clear_pointer(&events->last_degraded, g_atomic_rc_box_release);
}

static void keep(struct past_event **last, const struct past_event *event)
{
	g_clear_pointer(last, g_atomic_rc_box_release);
	*last = g_atomic_rc_box_acquire((void *)event);
}

static void note_event(struct doctor *doctor, const struct past_event *event)
{
	bool recent = event->wall_ms + HOUR_MS >= doctor->wall_ms;
	bool early = event->wall_ms <= doctor->scope->until_ms;

	if (early && event->wall_ms >= doctor->scope->since_ms &&
	    !strcmp(event->type, "link_down")) {
		keep(&events_of(doctor, event)->last_drop, event);
		events_of(doctor, event)->drops += event->count;
	} else if (early && !strcmp(event->type, "link_degraded")) {
		keep(&events_of(doctor, event)->last_degraded, event);
	} else if (!strcmp(event->type, "node_blocked")) {
		keep(&events_of(doctor, event)->last_blocked, event);
	} else if (!strcmp(event->type, "join_refused") && recent) {
		keep(&events_of(doctor, event)->last_refusal, event);
		events_of(doctor, event)->refusals += event->count;
	} else if (!strcmp(event->type, "stopped")) {
		doctor->stopped = true;
	} else if (!strcmp(event->type, "started")) {
		doctor->starts += recent;
		doctor->unclean_starts += recent && !doctor->stopped;
		doctor->stopped = false;
	}
}

static void read_history(struct call *call)
{
	const struct history *history = call->manager->history;

	call->cursor = MAX(call->cursor, history_first(history));
	for (unsigned i = 0; i < EVENTS_PER_STEP && call->cursor < history_end(history); i++)
		note_event(call->state, history_at(history, call->cursor++));
	if (call->cursor < history_end(history)) {
		call->step = read_history;
		return;
	}

	g_autoptr(GList) held = history_held(history);

	for (const GList *at = held; at; at = at->next)
		note_event(call->state, at->data);
	call->cursor = 0;
	call_visit(call, score_node, explain_next);
}

static void list_checks(struct doctor *doctor)
{
	static const struct link_check *const present[] = { cable_checks, node_checks,
							    counter_checks, traffic_checks, NULL };
	static const struct link_check *const past[] = { past_checks, traffic_checks, NULL };
	const struct link_check *const *families = doctor->scope->past ? past : present;
	GArray *all = g_array_new(false, true, sizeof(struct worst_ports));

	for (size_t i = 0; families[i]; i++)
		for (const struct link_check *check = families[i]; check->kind; check++)
			g_array_append_vals(all, &(struct worst_ports){ check }, 1);
	doctor->check_count = all->len;
	doctor->worst = (void *)g_array_free(all, false);
}

static void begin_checks(struct call *call)
{
	struct scope *scope = g_rc_box_acquire(call->state);
	struct doctor *doctor = call_keep(call, g_new(struct doctor, 1), free_doctor);

	*doctor = (struct doctor){ .manager = call->manager,
				   .sm = call->sm,
				   .scope = scope,
				   .wall_ms = loop_wall_ms(call->sm->loop),
				   .stopped = true,
				   .events = g_hash_table_new_full(place_hash, place_equal, NULL,
								   free_events),
				   .findings = g_ptr_array_new_with_free_func(free_finding) };
	list_checks(doctor);
	call->cursor = 0;
	doctor->own_link_down = check_own_link(doctor);
	call->step = doctor->own_link_down ? conclude : read_history;
}

/* In the middle of a sweep, ports are on their way to Active: give it a moment to end. */
static void await_quiet(struct call *call)
{
	if (sweeper_status(call->manager->sweeper)->busy &&
	    loop_now_ms(call->sm->loop) < call->deadline_ms)
		call_sleep(call, QUIET_CHECK_MS, await_quiet);
	else
		await_scope(call, begin_checks);
}

void show_doctor(struct call *call)
{
	call->deadline_ms = loop_now_ms(call->sm->loop) + QUIET_WAIT_MS;
	call->step = await_quiet;
}
