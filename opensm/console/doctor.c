/* The `doctor` command: reads the history, weighs every port, and explains the worst. */
#include "console/doctor.h"

#include <string.h>

#include "console/commands.h"
#include "console/places.h"
#include "sweep/sweeper.h"

enum { SUSPECTS_MAX = 100, EVENTS_PER_STEP = 256, QUIET_WAIT_MS = 500, QUIET_CHECK_MS = 5 };
enum { HOUR_MS = 60 * 60 * 1000 };

/* The ports that weigh most in one check, heaviest first. */
struct suspects {
	const struct link_check *check;
	unsigned count, left_out;
	struct suspect {
		uint64_t weight;
		struct event_place place;
	} worst[SUSPECTS_MAX];
};

struct phrase age_text(const struct exam *exam, uint64_t wall_ms)
{
	return span_text(MAX(exam->wall_ms, wall_ms) - wall_ms);
}

struct finding *exam_add(struct exam *exam, const char *kind, const char *place)
{
	struct finding *finding = g_new(struct finding, 1);

	*finding = (struct finding){ .kind = kind,
				     .place = g_string_new(place),
				     .problem = g_string_new(NULL),
				     .evidence = g_string_new(NULL),
				     .remedy = g_string_new(NULL) };
	g_ptr_array_add(exam->findings, finding);
	return finding;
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

static void free_exam(void *arg)
{
	struct exam *exam = arg;

	g_hash_table_unref(exam->mentions);
	g_ptr_array_unref(exam->findings);
	g_free(exam->suspects);
	g_free(exam);
}

static void write_finding(struct call *call)
{
	const struct exam *exam = call->state;

	if (call->cursor == exam->findings->len)
		return;

	const struct finding *finding = exam->findings->pdata[call->cursor++];

	row_begin(call->out);
	row_text(call->out, "severity", rank_severity(finding->rank));
	row_number(call->out, "harm", finding->rank);
	row_text(call->out, "kind", finding->kind);
	row_foreign_text(call->out, "place", finding->place->str);
	row_foreign_text(call->out, "problem", finding->problem->str);
	row_foreign_text(call->out, "evidence", finding->evidence->str);
	row_foreign_text(call->out, "remedy", finding->remedy->str);
	row_places(call->out, finding->places);
	row_end(call->out);
	call->step = write_finding;
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *one = *(struct finding *const *)a,
			     *other = *(struct finding *const *)b;

	return guid_order(other->rank, one->rank) ?: guid_order(other->weight, one->weight);
}

static void conclude(struct call *call)
{
	struct exam *exam = call->state;
	const char *saved = call->sm->config->expected_topology;
	json_t *left_out = json_object();

	for (unsigned i = 0; i < exam->check_count; i++)
		if (exam->suspects[i].left_out)
			json_object_set_new(left_out, exam->suspects[i].check->kind,
					    json_integer(exam->suspects[i].left_out));
	call->result = json_pack("{so so ss}", "left_out", left_out, "expected_topology",
				 json_foreign_text(saved), "state", sm_state_name(call->sm->state));
	if (!exam->blind)
		examine_managers(exam);
	g_ptr_array_sort(exam->findings, compare_findings);
	call->cursor = 0;
	call->step = write_finding;
}

static struct patient admit(const struct exam *exam, const struct port *port)
{
	static const struct mentions none;
	struct event_place place = { port->node->guid, port->number };
	struct patient patient = { exam, port, { .health = HEALTH_OK } };

	if (port->number)
		patient.vitals = port_vitals(exam->manager, port);
	patient.mentions = g_hash_table_lookup(exam->mentions, &place) ?: &none;
	return patient;
}

/* The port is weighed again, since the loop has turned. */
static void explain(struct exam *exam, const struct link_check *check, struct event_place place)
{
	const struct port *port = fabric_place(exam->sm->fabric, place.node_guid, place.port);

	if (!port)
		return;

	struct patient patient = admit(exam, port);
	uint64_t weight = check->weigh(&patient);

	if (!weight)
		return;

	struct finding *finding = exam_add(exam, check->kind, link_label(port).text);

	finding->weight = weight;
	finding->places[0] = place;
	if (port->peer)
		finding->places[1] =
			(struct event_place){ port->peer->node->guid, port->peer->number };
	check->explain(&patient, finding);
}

static void explain_next(struct call *call)
{
	struct exam *exam = call->state;
	unsigned check = call->cursor / SUSPECTS_MAX, rank = call->cursor % SUSPECTS_MAX;

	call->step = explain_next;
	if (check == exam->check_count) {
		if (!absentees_count(&exam->absentees, call->sm))
			call->step = conclude;
	} else if (rank < exam->suspects[check].count) {
		explain(exam, exam->suspects[check].check, exam->suspects[check].worst[rank].place);
		call->cursor++;
	} else {
		call->cursor += SUSPECTS_MAX - rank;
	}
}

static void suspect(struct suspects *suspects, const struct port *port, uint64_t weight)
{
	unsigned at = suspects->count;

	if (at == SUSPECTS_MAX) {
		suspects->left_out++;
		if (weight <= suspects->worst[--at].weight)
			return;
	} else {
		suspects->count++;
	}
	for (; at && suspects->worst[at - 1].weight < weight; at--)
		suspects->worst[at] = suspects->worst[at - 1];
	suspects->worst[at] = (struct suspect){ weight, { port->node->guid, port->number } };
}

static void weigh_node(struct call *call, struct node *node)
{
	struct exam *exam = call->state;

	exam->settled = call->sm->serving && !sweeper_status(call->manager->sweeper)->busy;
	for_each_port (port, node) {
		struct patient patient = admit(exam, port);

		for (unsigned i = 0; i < exam->check_count; i++) {
			bool applies = exam->suspects[i].check->each_end ||
				       (node->present && port->number && starts_cable(port));
			uint64_t weight = applies ? exam->suspects[i].check->weigh(&patient) : 0;

			if (weight)
				suspect(&exam->suspects[i], port, weight);
		}
	}
}

static struct mentions *mentions_of(struct exam *exam, const struct past_event *event)
{
	struct mentions *mentions = g_hash_table_lookup(exam->mentions, &event->places[0]);

	if (!mentions) {
		mentions = g_new0(struct mentions, 1);
		mentions->place = event->places[0];
		g_hash_table_insert(exam->mentions, &mentions->place, mentions);
	}
	return mentions;
}

static void note_event(struct exam *exam, const struct past_event *event)
{
	bool recent = event->wall_ms + HOUR_MS >= exam->wall_ms;

	if (!strcmp(event->type, "node_blocked")) {
		mentions_of(exam, event)->last_blocked = event->number;
	} else if (!strcmp(event->type, "join_refused") && recent) {
		mentions_of(exam, event)->last_refusal = event->number;
		mentions_of(exam, event)->refusals++;
	} else if (!strcmp(event->type, "stopped")) {
		exam->stopped = true;
	} else if (!strcmp(event->type, "started")) {
		exam->starts += recent;
		exam->unclean_starts += recent && !exam->stopped;
		exam->stopped = false;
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
	call->cursor = 0;
	call_visit(call, weigh_node, explain_next);
}

static void list_checks(struct exam *exam)
{
	const struct link_check *const families[] = { cable_checks, node_checks, counter_checks };
	GArray *all = g_array_new(false, true, sizeof(struct suspects));

	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		for (const struct link_check *check = families[i]; check->kind; check++)
			g_array_append_vals(all, &(struct suspects){ check }, 1);
	exam->check_count = all->len;
	exam->suspects = (void *)g_array_free(all, false);
}

static void begin_exam(struct call *call)
{
	struct exam *exam = g_new(struct exam, 1);

	*exam = (struct exam){ .manager = call->manager,
			       .sm = call->sm,
			       .wall_ms = loop_wall_ms(call->sm->loop),
			       .stopped = true,
			       .mentions =
				       g_hash_table_new_full(place_hash, place_equal, NULL, g_free),
			       .findings = g_ptr_array_new_with_free_func(free_finding) };
	list_checks(exam);
	call->state = exam;
	call->free_state = free_exam;
	call->cursor = 0;
	exam->blind = examine_own_link(exam);
	call->step = exam->blind ? conclude : read_history;
}

/* In the middle of a sweep, ports are on their way to Active: give it a moment to end. */
static void await_quiet(struct call *call)
{
	if (sweeper_status(call->manager->sweeper)->busy &&
	    loop_now_ms(call->sm->loop) < call->deadline_ms)
		call_sleep(call, QUIET_CHECK_MS, await_quiet);
	else
		freshen_counters(call, begin_exam);
}

void show_doctor(struct call *call)
{
	call->deadline_ms = loop_now_ms(call->sm->loop) + QUIET_WAIT_MS;
	call->step = await_quiet;
}
